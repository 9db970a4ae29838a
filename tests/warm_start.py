"""Start `python -m harness` or `python -m pytest` by forking a process that has imported it already.

Imports are most of a short run's cost. From `main()` on, the run is the real one, in a process and a session of
its own. This file is the server when it is run as a script, and ends when its client does.
"""

import atexit
import gc
import importlib
import json
import os
import runpy
import signal
import socket
import sys
import threading

HARNESS = [
    *("harness.cli.main", "harness.cli.commands", "harness.discovery.declarations", "harness.running.bisecting"),
    *("harness.reporting.document", "harness.reporting.tables", "harness.search.search"),
    *("harness.search.findings", "concurrent.futures.thread", "tomllib" if sys.version_info >= (3, 11) else "tomli"),
]
# No plugin is among them: pytest loads the harness's own as it does for a user.
PYTEST = ["pytest", "_pytest.junitxml", "_pytest.unittest", "_pytest.terminal", "pdb", "faulthandler"]
PRELOADED = {"harness": HARNESS, "pytest": PYTEST}


def read_at_start(variables):
    """Those that an interpreter acts on as it starts, so that setting them after the fork would be too late."""
    prefixes = ("PYTHON", "LC_", "LANG", "LD_", "TZ", "COV")
    return {name: value for name, value in variables.items() if name.startswith(prefixes)}


class Server:
    def __init__(self, module, variables):
        import subprocess

        self._fixed = read_at_start(variables)
        self._requests, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, __file__, module], stdin=theirs, env=variables, cwd=os.sep, start_new_session=True
            )

    def suits(self, variables):
        return read_at_start(variables) == self._fixed

    def run(self, words, folder, variables, limit):
        """The exit status, the output and the errors."""
        from tempfile import TemporaryFile

        ours, theirs = socket.socketpair()
        text = {"encoding": "utf-8", "errors": "replace"}
        with ours, ours.makefile() as answers, TemporaryFile("a+", **text) as out, TemporaryFile("a+", **text) as err:
            with theirs:
                socket.send_fds(self._requests, [b"!"], [theirs.fileno(), out.fileno(), err.fileno()])
            ours.settimeout(limit)
            ours.sendall(json.dumps([words, folder, variables]).encode() + b"\n")
            pid = int(answers.readline())
            try:
                status = int(answers.readline())
            except BaseException:
                os.killpg(pid, signal.SIGKILL)
                raise
            out.seek(0), err.seek(0)
            return status, out.read(), err.read()

    def close(self):
        self._requests.close()
        self._process.wait()


def become_the_command(module, words, folder, variables, out, err):
    os.setsid()
    threading.main_thread()._set_native_id()  # older versions keep the parent's
    for number, descriptor in enumerate([os.open(os.devnull, os.O_RDWR), out, err]):
        os.dup2(descriptor, number)
        os.close(descriptor)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    sys.path[0], sys.argv[1:] = folder, words
    if module == "pytest":  # it ends with SystemExit, and the plugin watches the whole exit
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    status = sys.modules["harness.cli.main"].main()
    threading._shutdown()  # an ordinary exit, without freeing each object
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(status)


def attend(module, client, out, err):
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with open(client, "rb", closefd=False) as requests:
        request = json.loads(requests.readline())
    if not (pid := os.fork()):
        os.close(client)
        become_the_command(module, *request, out, err)
    os.write(client, b"%d\n" % pid)
    os.write(client, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def serve(module):
    for name in PRELOADED[module]:
        importlib.import_module(name)
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    requests = socket.socket(fileno=0)
    while descriptors := socket.recv_fds(requests, 1, 3)[1]:
        if not os.fork():
            requests.detach()
            attend(module, *descriptors)
        for descriptor in descriptors:
            os.close(descriptor)


if __name__ == "__main__":
    serve(sys.argv[1])
