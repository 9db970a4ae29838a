"""Connections, eventfds and named things give a proof only if they are the tree's own."""

import os
import socket

import pytest

WORKERS = """
    import multiprocessing, sys, time

    def produce(results):
        time.sleep(60)

    def stop(worker):
        worker.terminate()

    def test_it(method=sys.argv[-1]):
        context = multiprocessing.get_context(method)
        with context.Manager() as manager:
            results = manager.Queue() if method == "forkserver" else context.Queue()
            worker = context.Process(target=produce, args=(results,))
            worker.start()
            stop(worker)
            with context.Lock():
                results.get()

    if __name__ == "__main__":
        test_it()
"""


def check_stopped_worker(result):
    assert (result["outcome"], result["cause"]["kind"]) == ("hung", "worker_exited")
    (worker,) = [one["party"] for one in result["ended"] if one["party"]["stopper"]]
    assert worker["ending"] == "killed by SIGTERM"
    assert "stop" in [frame["function"] for frame in worker["stopped_at"]]
    assert any("Manager" in sentence for sentence in result["assumptions"])


@pytest.mark.parametrize(("version", "method"), [("3.7", "spawn"), ("3.11", "fork"), ("3.14", "forkserver")])
def test_every_start_method_gets_the_same_proof_and_cause(project, python, version, method):
    check_stopped_worker(
        project.harness("run", "--build", python(version), project.write("w.py", WORKERS), method).result
    )


def test_a_fork_server_and_a_manager_under_pytest(project):
    project.write("test_workers.py", WORKERS.replace("sys.argv[-1]", "'forkserver'"))
    check_stopped_worker(project.pytest("--harness-watch", "--harness-json=report.json").result)


def test_a_full_connection_is_proven_and_says_what_that_assumes(project):
    done = project.run_source("""
        import socket
        listener = socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(listener.getsockname())
        client.sendall(bytes(50_000_000))
    """)
    assert (done.outcome, done.cause) == ("hung", "pipe_full")
    assert any("TCP" in sentence for sentence in done.result["assumptions"])


def test_what_an_outsider_could_reach_prevents_a_proof(side_by_side):
    def check(project, name):
        done = project.run_source(sources[name], "--timeout", "2", **options.get(name, {}))
        assert done.outcome == "timed_out"
        assert [thread["wait"]["timed"] for thread in done.result["processes"][0]["threads"]] == [False]

    with socket.create_server(("127.0.0.1", 0)) as listener, open(os.eventfd(0), "rb") as eventfd:
        options = {"eventfd": {"stdin": eventfd}}
        sources = {
            "server": f"import socket; socket.create_connection({listener.getsockname()}).recv(1)",
            "listener": "import socket; socket.create_server(('127.0.0.1', 0)).accept()",
            "eventfd": "import os; os.eventfd_read(0)",
            "manager": """
                from multiprocessing import get_context, managers
                manager = managers.SyncManager("socket", ctx=get_context("fork"))
                manager.start()
                manager.Queue().get()
            """,
            "semaphore": """
                import os
                from multiprocessing import get_context, synchronize
                synchronize.SemLock._make_name = staticmethod(lambda: f"/mp-{os.getpid():08}")
                slot = get_context("spawn").Semaphore(0)
                slot.acquire()
            """,
        }
        side_by_side(check, sources)
