# expect: hung pipe_full
import multiprocessing

context = multiprocessing.get_context("fork")
results = context.Queue()
process = context.Process(target=results.put, args=(bytes(1 << 20),))
process.start()
process.join()
