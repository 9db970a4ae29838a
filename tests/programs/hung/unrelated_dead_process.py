# expect: hung never_signalled
# waits: shared_queue
# at: context.Queue().get()
import multiprocessing
import sys

context = multiprocessing.get_context("fork")
probe = context.Process(target=sys.exit, args=(1,))
probe.start()
probe.join()
context.Queue().get()
