# expect: hung never_signalled
# waits: pipe_read
# at: subprocess.Popen(["cat"], stdin=subprocess.PIPE).wait()
import subprocess

subprocess.Popen(["cat"], stdin=subprocess.PIPE).wait()
