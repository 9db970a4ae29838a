"""A daemon closes every descriptor, opens many files, and forks. Its files hold only what it wrote."""

import os
import tempfile
import threading

folder = tempfile.mkdtemp()
os.closerange(3, 1024)
paths = [os.path.join(folder, str(number)) for number in range(1015)]
files = [os.open(path, os.O_RDWR | os.O_CREAT) for path in paths]
worker = threading.Thread(target=int)
worker.start()
worker.join()
pid = os.fork()
if pid == 0:
    for file in files:
        os.write(file, b"mine")
    os._exit(0)
assert os.waitpid(pid, 0)[1] == 0
for path in paths:
    with open(path, "rb") as file:
        assert file.read() == b"mine", path
    os.remove(path)
os.rmdir(folder)
