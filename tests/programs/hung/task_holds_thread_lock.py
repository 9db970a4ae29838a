"""A task awaits while it holds a threading.Lock, and another task then blocks the loop on that lock."""

# expect: hung self_wait
# waits: lock
# at: with lock:
import asyncio
import threading

lock = threading.Lock()


async def use():
    with lock:
        await asyncio.sleep(0)


async def main():
    await asyncio.gather(use(), use())


threading.Thread(target=threading.Event().wait, daemon=True).start()
asyncio.run(main())
