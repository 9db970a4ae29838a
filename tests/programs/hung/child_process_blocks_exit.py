# expect: hung exit_blocked
import multiprocessing

context = multiprocessing.get_context("fork")
context.Process(target=context.Queue().get).start()
