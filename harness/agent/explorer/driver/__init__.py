"""Search, shrink and replay the schedules of a script, a scenario or a test."""
