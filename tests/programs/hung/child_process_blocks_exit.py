# expect: hung exit_blocked
# waits: shared_queue
# at: context.Process(target=context.Queue().get).start()
import multiprocessing

context = multiprocessing.get_context("fork")
context.Process(target=context.Queue().get).start()
