"""Speed and memory goals. Machines are noisy, so each is a ratio from one run wherever it can be."""
