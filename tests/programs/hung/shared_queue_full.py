# expect: hung never_signalled
import multiprocessing

jobs = multiprocessing.get_context("fork").Queue(1)
jobs.put(1)
jobs.put(2)
