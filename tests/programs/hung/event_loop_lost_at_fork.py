# expect: hung lost_at_fork
# waits: future
# at: if os.fork() == 0:
import asyncio
import os
import threading

loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
if os.fork() == 0:
    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result()
os.wait()
