"""The tasks of asyncio, uvloop and trio: what each awaits, and whom it therefore needs."""
