"""Futures that sleep for seconds are awaited with time limits."""

import concurrent.futures as cf
import time

with cf.ThreadPoolExecutor(3) as ex:
    fs = [ex.submit(time.sleep, i) for i in range(4)]
    assert len(list(cf.as_completed(fs, timeout=60))) == 4
    assert not cf.wait(fs, timeout=1).not_done
