"""Look at a process tree from outside: prove that it hangs, and gather the evidence."""
