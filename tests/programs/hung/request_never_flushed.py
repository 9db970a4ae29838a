# expect: hung peer_wait
# waits: pipe_read pipe_read
import subprocess

child = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
child.stdin.write(b"hello\n")
child.stdout.readline()
