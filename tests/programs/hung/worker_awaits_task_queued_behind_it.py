# expect: hung pool_exhausted
import asyncio
import queue
from concurrent.futures import ThreadPoolExecutor

pool, answers = ThreadPoolExecutor(1), queue.Queue()


async def view():
    answers.put(await asyncio.get_running_loop().run_in_executor(pool, abs, -1))


def middleware(loop):
    asyncio.run_coroutine_threadsafe(view(), loop)
    return answers.get()


async def main():
    loop = asyncio.get_running_loop()
    await loop.run_in_executor(pool, middleware, loop)


asyncio.run(main())
