"""The data that the stages hand to each other: targets, evidence, results and errors."""
