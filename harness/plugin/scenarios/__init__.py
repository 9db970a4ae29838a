"""Run scenarios as tests."""
