"""A report as JSON, and back. `reports/schema.json` names the fields that programs may rely on."""

from __future__ import annotations

import json
import types
import typing
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache
from typing import Any

from ..diagnosis.wait_graph import WaitGraph
from ..evidence import Evidence
from ..results import Report, Result

SCHEMA = 1


def _encode(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    if isinstance(value, str):  # a lone surrogate is legal JSON, but many readers refuse it
        return value if value.isascii() else value.encode("utf-8", "backslashreplace").decode()
    return {f.name: _encode(getattr(value, f.name)) for f in fields(value)} if is_dataclass(value) else value


@cache
def _field_types(kind: type) -> dict[str, Any]:
    return typing.get_type_hints(kind)


def _decode(kind: Any, value: Any) -> Any:
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        return None if value is None else _decode(typing.get_args(kind)[0], value)
    if typing.get_origin(kind) is tuple:
        return tuple(_decode(typing.get_args(kind)[0], item) for item in value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _decode(hint, value[name]) for name, hint in _field_types(kind).items() if name in value})
    if kind is str and not isinstance(value, str):
        raise TypeError(f"expected text, found {value!r}")
    return kind(value)


def encode_result(result: Result) -> dict[str, Any]:
    data: dict[str, Any] = _encode(result)
    data.update(data.pop("evidence"))
    graph = WaitGraph(result.evidence)
    threads = (thread for process in data["processes"] for thread in process["threads"])
    for node, thread in zip(graph.nodes, threads, strict=True):
        thread["waits_on"] = _encode(graph.waits_on(node))
    return data


def decode_result(data: dict[str, Any]) -> Result:
    evidence = {f.name: data[f.name] for f in fields(Evidence) if f.name in data}
    result: Result = _decode(Result, {**data, "evidence": evidence})
    return result


def loads(text: str) -> Report:
    data = json.loads(text)
    rest: Report = _decode(Report, {**data, "results": []})
    return replace(rest, results=tuple(map(decode_result, data["results"])))


def dumps(report: Report) -> str:
    rest = {f.name: _encode(getattr(report, f.name)) for f in fields(report) if f.name != "results"}
    return (
        json.dumps({"schema": SCHEMA, "results": [encode_result(result) for result in report.results], **rest}) + "\n"
    )
