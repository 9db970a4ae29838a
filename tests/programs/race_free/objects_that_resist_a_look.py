"""Finding out what a step touches must run none of the program's code, and survive whatever it meets."""

import threading


class Picky(type):
    __hash__ = None


class Odd(metaclass=Picky):
    pass


class Proxy:
    def __getattr__(self, name):
        return 1

    @property
    def __dict__(self):
        looks.append("__dict__")
        raise RuntimeError("outside of a context")

    def __eq__(self, other):
        looks.append("==")

    def __bool__(self):
        looks.append("bool")


def work():
    local.value = proxy.anything + len([odd, proxy]) + bool(odd)
    assert repr(circle) == "[[...]]" and 5 in crowd and local.value == 4


looks, odd, proxy, local, circle, crowd = [], Odd(), Proxy(), threading.local(), [], list(range(100_000))
circle.append(circle)
thread = threading.Thread(target=work)
thread.start()
work()
thread.join()
assert not looks
