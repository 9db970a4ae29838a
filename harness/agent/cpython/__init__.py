"""All that depends on the interpreter: its version, its instructions, and the layout of its frames and objects."""
