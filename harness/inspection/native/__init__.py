"""Native stacks: unwinding, symbols, and what a native thread waits for."""
