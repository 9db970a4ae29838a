"""Search thread schedules, confirm what turns up, and replay it. The in-process half is `agent/explorer`."""
