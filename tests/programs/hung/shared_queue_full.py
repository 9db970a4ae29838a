# expect: hung never_signalled
# waits: shared_room
# at: jobs.put(2)
import multiprocessing

jobs = multiprocessing.get_context("fork").Queue(1)
jobs.put(1)
jobs.put(2)
