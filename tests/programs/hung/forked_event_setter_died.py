# expect: hung worker_exited
# waits: shared_signal
# at: int("port")
import multiprocessing


class Server(multiprocessing.get_context("fork").Process):
    def run(self):
        int("port")
        self.ready.set()


server = Server()
server.ready = multiprocessing.get_context("fork").Event()
server.start()
server.ready.wait()
