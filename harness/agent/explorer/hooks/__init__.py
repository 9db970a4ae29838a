"""Replace what waits, starts or tells the time, so that it goes through the scheduler."""
