"""`--harness-thread-safety`: run each test twice at once."""
