"""A flush in the background dies if the buffer is closed first, and nobody ever asks for its result."""

# expect: failed
import asyncio
import sys

FIXED = "fixed" in sys.argv[1:]


class Buffer:
    lines = None

    async def flush_later(self):
        await asyncio.sleep(0.02)
        await asyncio.sleep(0.02)
        if not FIXED or self.lines is not None:
            self.lines.clear()


async def main():
    buffer = Buffer()
    buffer.lines, buffer.task = ["line"], asyncio.create_task(buffer.flush_later())
    await asyncio.sleep(0.2)
    buffer.lines = None
    await asyncio.sleep(1)


asyncio.run(main())
