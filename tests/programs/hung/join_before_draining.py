# expect: hung pipe_full
# waits: pipe_write process
# at: process.join()
import multiprocessing

context = multiprocessing.get_context("fork")
results = context.Queue()
process = context.Process(target=results.put, args=(bytes(1 << 20),))
process.start()
process.join()
