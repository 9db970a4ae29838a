# expect: hung pipe_full
# waits: pipe_write pipe_write
import subprocess

child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
child.stdin.write(bytes(1 << 20))
