"""The C library that `--native` preloads, in `c/`, and the agent's way to it. See docs/design/native.md."""
