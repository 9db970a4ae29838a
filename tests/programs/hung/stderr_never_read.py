# expect: hung pipe_full
# waits: pipe_write pipe_read
# at: child.stdout.read()
import subprocess

child = subprocess.Popen(["sh", "-c", "head -c 999999 /dev/zero >&2"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
child.stdout.read()
