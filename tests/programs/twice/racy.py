"""A library with one race of each kind that two runs of a test can show. `racy_suite.py` has its tests."""

import functools
import threading
import time

_table = None


def look_up(word):
    """It publishes the table before it has filled it."""
    global _table
    if _table is None:
        _table = {}
        for number, name in enumerate(["zero", "one", "two"]):
            _table[name] = number
    return _table[word]


class Printer:
    def show(self, value, digits):
        """What each call keeps on a shared object."""
        self.digits = digits
        return format(value, f".{self.digits}f")

    def pad(self, text, width):
        self.width = width
        return text.rjust(self.width)


printer = Printer()
_waiting = {"plugin": str.upper}
_loaded = {}


def load(name):
    """The window lies between two reads."""
    if name in _waiting:
        _loaded[name] = _waiting[name]
        _waiting.pop(name, None)
    return _loaded[name]


class Grammar:
    rules = None

    def parse(self, text):
        if self.rules is None:
            self.rules = []
            self.rules.append(str.split)
        return self.rules[0](text)


@functools.lru_cache
def grammar():
    """Native code publishes the object."""
    return Grammar()


_mode = "strict"


def lenient_mode():
    """Each call puts back what it has found, so it takes two pauses."""
    global _mode
    before, _mode = _mode, "lenient"
    seen = _mode
    _mode = before
    return seen


_first, _second = threading.Lock(), threading.Lock()


def transfer(is_forward):
    """It writes nothing."""
    outer, inner = (_first, _second) if is_forward else (_second, _first)
    with outer, inner:
        return True


_connection = None


def connection():
    """It lets go of its turn by itself."""
    global _connection
    if _connection is None:
        _connection = {}
        time.sleep(0.01)
        _connection["state"] = "open"
    return _connection["state"]
