# expect: hung worker_exited
# at: raise ValueError(item)
import asyncio


async def consume(items):
    while True:
        item = await items.get()
        if item == 2:
            raise ValueError(item)
        items.task_done()


async def main():
    items = asyncio.Queue()
    consumer = asyncio.ensure_future(consume(items))
    for item in range(4):
        items.put_nowait(item)
    await items.join()
    consumer.cancel()


asyncio.run(main())
