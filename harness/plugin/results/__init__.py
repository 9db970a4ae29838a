"""On the controller: collect the results that pytest's reports carry, and write the harness's reports."""
