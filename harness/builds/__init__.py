"""From a build as typed to an interpreter and an environment."""
