"""A thread sets the result of a future that a timeout has cancelled since the thread looked."""

# expect: failed
import asyncio
import sys
import threading

FIXED = "fixed" in sys.argv[1:]


def work(loop, future):
    if FIXED:
        loop.call_soon_threadsafe(lambda: future.done() or future.set_result(1))
    elif not future.done():
        loop.call_soon_threadsafe(future.set_result, 1)


async def main():
    loop = asyncio.get_running_loop()
    future = loop.create_future()
    thread = threading.Thread(target=work, args=(loop, future))
    thread.start()
    try:
        await asyncio.wait_for(future, 0.2)
    except asyncio.TimeoutError:
        pass
    await loop.run_in_executor(None, thread.join)


asyncio.run(main())
