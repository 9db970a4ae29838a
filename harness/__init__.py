"""The scenario API. It is imported inside old builds, so it needs only CPython 3.7 and its standard library."""

__all__ = [
    "Outcome",
    "in_forked_child",
    "in_processes",
    "in_threads",
    "linearizable",
    "no_leaks",
    "raises",
    "scenario",
    "skip",
]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .kit.declaration import scenario
    from .kit.expectations import raises, skip
    from .kit.forking import in_forked_child, in_processes
    from .kit.leaks import no_leaks
    from .kit.linearizability import linearizable
    from .kit.outcome import Outcome
    from .kit.threads import in_threads
else:

    def __getattr__(name: str) -> object:
        """Every pytest run imports this package for its plugin, so the kit loads on first use, and then all at once."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from .kit import declaration, expectations, forking, leaks, linearizability, outcome, threads

        for module in (declaration, expectations, forking, leaks, linearizability, outcome, threads):
            globals().update({key: value for key, value in vars(module).items() if key in __all__})
        return globals()[name]

    def __dir__() -> "list[str]":
        return sorted({*globals(), *__all__})
