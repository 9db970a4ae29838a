"""One task of a pool reads a cache file that another has created and not yet filled."""
# expect: failed ValueError
# tells: `answer`

import multiprocessing
import os
import sys
import tempfile

FIXED = "fixed" in sys.argv


def answer(path):
    if not os.path.exists(path):
        draft = f"{path}.{os.getpid()}" if FIXED else path
        with open(draft, "w") as file:
            file.write("42")
        os.replace(draft, path)
    with open(path) as file:
        return int(file.read())


if __name__ == "__main__":
    method = next((word for word in sys.argv if word in ("spawn", "forkserver")), "fork")
    with tempfile.TemporaryDirectory() as folder, multiprocessing.get_context(method).Pool(2) as pool:
        assert pool.map(answer, [f"{folder}/answer"] * 2) == [42, 42]
