"""A thread-safe library. Two runs of the tests in `sound_suite.py` come into each other's way all the same."""

import contextlib
import os
import random
import threading
import warnings

_lock = threading.Lock()
_cache = {}
_count = 0
options = {"upper": False, "suffix": ""}


def double(value):
    return 2 * value


def cached(value):
    with _lock:
        if value not in _cache:
            _cache[value] = double(value)
        return _cache[value]


def count():
    global _count
    with _lock:
        _count += 1
        return _count


def clear():
    with _lock:
        _cache.clear()


def configure(upper, suffix):
    options["upper"] = upper
    options["suffix"] = suffix


@contextlib.contextmanager
def shouting():
    configure(True, "!")
    yield
    configure(False, "")


def say(text):
    count()
    return (text.upper() if options["upper"] else text) + options["suffix"]


def deprecated():
    count()
    warnings.warn("old", DeprecationWarning, stacklevel=2)
    count()


def round_trip(path, text):
    with open(path, "x") as file:
        file.write(text)
    count()
    with open(path) as file:
        text = file.read()
    os.remove(path)
    return text


def drain(items):
    taken = list(items)
    items.clear()
    count()
    items.extend(taken)
    return taken


def draw():
    first = random.random()
    count()
    return first, random.random()


class Basket:
    """Not for sharing."""

    def __init__(self):
        self.items = []

    def add(self, item):
        self.last = item
        self.items.append(self.last)
        return len(self.items)


outbox = []
_busy = threading.Lock()
_prices = {}


def send(message):
    outbox.append(message)
    return outbox.pop() is message and not outbox


def stamp(record):
    record.mark = "set"
    mark, record.mark = record.mark, None
    return mark


def try_to_count():
    if not _busy.acquire(blocking=False):
        return None
    try:
        return count()
    finally:
        _busy.release()


class Till:
    def __init__(self):
        with _lock:
            if not _prices:
                _prices["tea"] = 2


class Speller:
    _only = None

    @classmethod
    def get(cls):
        with _lock:
            if cls._only is None:
                cls._only = cls()
                cls._only.reset()
        return cls._only

    def reset(self):
        self._words = []
        self.learn("tea")

    def learn(self, word):
        self._words.append(word)

    def knows(self, word):
        return word in self._words
