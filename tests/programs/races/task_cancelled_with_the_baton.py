"""A waiter is cancelled just after it was chosen to go next, so the one behind it is never woken."""

# expect: hung
import asyncio
import sys

FIXED = "fixed" in sys.argv[1:]
waiters = []


def pass_on():
    for waiter in waiters:
        if not waiter.done():
            return waiter.set_result(None)


async def take_a_turn():
    waiter = asyncio.get_running_loop().create_future()
    waiters.append(waiter)
    try:
        await waiter
    except asyncio.CancelledError:
        if FIXED and not waiter.cancelled():
            pass_on()
        raise
    pass_on()


async def main():
    loop = asyncio.get_running_loop()
    hasty, patient = loop.create_task(take_a_turn()), loop.create_task(take_a_turn())
    loop.call_later(0.05, pass_on)
    loop.call_later(0.25, hasty.cancel)
    await patient


asyncio.run(main())
