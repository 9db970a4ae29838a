"""Search ordinary tests for races."""
