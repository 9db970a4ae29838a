# expect: timed_out never_signalled
import multiprocessing

multiprocessing.get_context("spawn").Event().wait()
