"""What the agent patches, so as to record locks, threads, processes and test results as they happen."""
