# expect: hung never_signalled
# waits: pipe_read
import subprocess

subprocess.Popen(["cat"], stdin=subprocess.PIPE).wait()
