# expect: hung lock_cycle
# at: async with second:
import trio


async def work(first, second):
    async with first:
        await trio.sleep(0.2)
        async with second:
            pass


async def main():
    a, b = trio.Lock(), trio.Lock()
    async with trio.open_nursery() as nursery:
        nursery.start_soon(work, a, b)
        nursery.start_soon(work, b, a)


trio.run(main)
