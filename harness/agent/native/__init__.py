"""The C library that `--native` preloads, in `c/`. See docs/design/diagnosis.md."""
