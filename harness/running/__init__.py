"""Run a target on a build, watch it until a verdict and decide its outcome; many such runs side by side."""
