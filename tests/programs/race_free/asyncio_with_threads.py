"""An event loop is woken from an executor and from a thread."""

import asyncio
import threading


async def main():
    loop = asyncio.get_event_loop()
    r = await asyncio.gather(*[loop.run_in_executor(None, pow, i, 2) for i in range(2)])
    assert r == [0, 1]
    f = loop.create_future()
    threading.Thread(target=loop.call_soon_threadsafe, args=(f.set_result, 1)).start()
    assert await asyncio.wait_for(f, 5) == 1


asyncio.run(main())
