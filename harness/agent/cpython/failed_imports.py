"""Tell from a traceback which part of an import statement has failed."""

from __future__ import annotations

from .instructions import decode

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import TracebackType


def missing_name(last: TracebackType) -> str:
    """The name that `from module import name` was taking out of the module. It is empty at any other instruction."""
    decoded = decode(last.tb_frame.f_code)
    step = decoded.steps[decoded.index_at(last.tb_lasti)]
    return str(step.value) if step.name == "IMPORT_FROM" else ""
