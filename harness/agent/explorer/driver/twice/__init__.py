"""Run a test twice at once, to find the races of the library that it calls. See docs/design/thread-safety.md."""
