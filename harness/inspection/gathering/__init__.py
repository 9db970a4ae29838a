"""Join the facts from the kernel, the agents and py-spy into evidence."""
