"""What the agent answers when the harness asks: each thread's wait, and who could end it."""
