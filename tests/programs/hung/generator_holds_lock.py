"""A loop changes a registry while the generator that it iterates over holds the registry's lock."""

# expect: hung self_wait
# waits: lock
# at: with self.lock:
import threading


class Registry:
    def __init__(self):
        self.lock, self.names = threading.Lock(), ["a"]

    def __iter__(self):
        with self.lock:
            yield from self.names

    def add(self, name):
        with self.lock:
            self.names.append(name)


threading.Thread(target=threading.Event().wait, daemon=True).start()
registry = Registry()
for name in registry:
    registry.add(name * 2)
