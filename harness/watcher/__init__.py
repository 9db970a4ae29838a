"""The process that watches a pytest from outside, starting at `loop`, and the messages between the two."""
