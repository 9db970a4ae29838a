"""Watch a pytest process from outside.

`launch`, `link` and `exiting` run inside pytest. `loop` is the watcher process, and uses the rest. Neither half knows
pytest's hooks: those are in `harness.plugin`.
"""
