"""It relies on what asyncio promises, and on a clock that never stands still."""

import asyncio
import time


async def note(log, number, seconds):
    await asyncio.sleep(seconds)
    log.append(number)


async def main():
    loop, log = asyncio.get_running_loop(), []
    for number in range(4):
        loop.call_soon(log.append, number)
    await asyncio.sleep(0)
    assert log == [0, 1, 2, 3]
    for seconds in ([0] * 9, [0.05] * 9, [0.01 * number for number in range(9)]):
        log.clear()
        await asyncio.gather(*(note(log, number, one) for number, one in enumerate(seconds)))
        assert log == list(range(9))
    began = time.monotonic()
    await asyncio.wait_for(asyncio.sleep(3600), 3601)
    assert 3600 <= time.monotonic() - began < 3601
    assert time.monotonic() != time.monotonic()

    loop.call_exception_handler({"message": "as libraries log what they have handled", "exception": OSError()})
    failing = loop.create_task(note(None, 0, 0.01))  # its exception is retrieved, if late
    await asyncio.sleep(0.1)
    assert isinstance((await asyncio.gather(failing, return_exceptions=True))[0], AttributeError)


asyncio.run(main())
