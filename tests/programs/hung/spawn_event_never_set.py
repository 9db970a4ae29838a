# expect: hung never_signalled
# waits: shared_signal
# at: multiprocessing.get_context("spawn").Event().wait()
import multiprocessing

multiprocessing.get_context("spawn").Event().wait()
