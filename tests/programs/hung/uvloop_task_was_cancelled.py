# expect: hung worker_exited
import asyncio

import uvloop


async def prepare(ready):
    await asyncio.sleep(600)
    ready.set()


async def main():
    ready = asyncio.Event()
    task = asyncio.ensure_future(prepare(ready))
    await asyncio.sleep(0)
    task.cancel()
    await ready.wait()


uvloop.run(main())
