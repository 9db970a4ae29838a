"""A child that may open only 64 files says nothing on standard error."""

import resource
import subprocess
import sys

child = subprocess.run(
    [sys.executable, "-c", "import os; os.fork() and os.wait()"],
    capture_output=True,
    text=True,
    preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)),
)
assert (child.returncode, child.stderr) == (0, ""), child.stderr
