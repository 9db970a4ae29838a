"""What a scenario is written with. Costly imports wait until they are used: every run is a fresh process."""
