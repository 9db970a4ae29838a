# expect: hung pipe_full
import subprocess

child = subprocess.Popen(["sh", "-c", "head -c 999999 /dev/zero >&2"], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
child.stdout.read()
