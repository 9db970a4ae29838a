# expect: hung never_signalled
import subprocess

subprocess.Popen(["cat"], stdin=subprocess.PIPE).wait()
