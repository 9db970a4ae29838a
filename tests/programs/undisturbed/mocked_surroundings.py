"""A test mocks what the agent might use, and expects no calls but its own."""

import os
import threading
from contextlib import ExitStack
from unittest import mock

NAMES = "os.write os.fstat os.open os.listdir time.monotonic marshal.dumps builtins.open builtins.__import__"
with ExitStack() as stack:
    mocks = [stack.enter_context(mock.patch(name, side_effect=OSError)) for name in NAMES.split()]
    lock = threading.Lock()
    worker = threading.Thread(target=lock.acquire)
    worker.start()
    worker.join()
    if os.fork() == 0:
        os._exit(sum(one.call_count for one in mocks))
    status = os.wait()[1]
print(status, [one.call_count for one in mocks])
