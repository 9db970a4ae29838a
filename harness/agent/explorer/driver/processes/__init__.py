"""Let the Python processes of a tree take turns. `docs/design/processes.md` says how."""
