"""Start a command under a keeper, capture its output, and leave nothing of its tree behind."""
