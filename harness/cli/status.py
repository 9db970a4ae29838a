"""The exit statuses."""

OK, FINDING, WRONG_USAGE, ERROR, NOTHING_RAN = 0, 1, 2, 3, 5
