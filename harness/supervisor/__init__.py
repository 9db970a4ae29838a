"""Launch a target, watch it until a verdict, and leave nothing behind."""
