"""Two threads run a command each."""

import subprocess
import threading

out = []
threads = [
    threading.Thread(
        target=lambda: out.append(subprocess.run(["echo", "a"], stdout=subprocess.PIPE, timeout=10).stdout)
    )
    for _ in range(2)
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
assert out == [b"a\n"] * 2
