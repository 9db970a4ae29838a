# expect: hung worker_exited
# waits: shared_queue
# at: results.put(1 / 0)
import multiprocessing


def produce(results):
    results.put(1 / 0)


if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    results = context.Queue()
    context.Process(target=produce, args=(results,)).start()
    results.get()
