# expect: hung pipe_full
# waits: pipe_write pipe_write
# at: child.stdin.write(bytes(1 << 20))
import subprocess

child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
child.stdin.write(bytes(1 << 20))
