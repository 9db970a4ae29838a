"""A token is fetched twice if the second caller comes while the first still waits for it."""

# expect: failed
import asyncio
import sys

FIXED = "fixed" in sys.argv[1:]


class Client:
    def __init__(self):
        self.token, self.fetches, self.lock = None, 0, asyncio.Lock()

    async def call(self, after):
        await asyncio.sleep(after)
        async with self.lock if FIXED else asyncio.Lock():
            if self.token is None:
                self.fetches += 1
                self.token = await asyncio.sleep(0.02, "token")


async def main():
    client = Client()
    await asyncio.gather(client.call(60), client.call(60.2))
    assert client.fetches == 1


asyncio.run(main())
