"""A report as JSON, and back. `reports/schema.json` names the fields that programs may rely on."""

from __future__ import annotations

import json
import types
import typing
from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from functools import cache, lru_cache
from typing import Any

from ..diagnosis.wait_graph import WaitGraph
from ..model.evidence import Evidence, Frame, Party, Process, Thread
from ..model.results import Comparison, Report, Result

SCHEMA = 1
_NOT_IN_THE_SCHEMA: dict[type, dict[str, Any]] = {Process: {"parent": 0, "command": ""}, Thread: {"tid": 0}}


class Unreadable(ValueError):
    """Its message goes after the file's name."""


def _encode(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, Frame):
        frame = {f.name: _encode(getattr(value, f.name)) for f in fields(value) if f.name != "locals"}
        if not value.library:
            del frame["library"]
        return frame | {"locals": dict(_encode(value.locals))} if value.locals else frame
    if isinstance(value, tuple):
        return [_encode(item) for item in value]
    if isinstance(value, str):  # a lone surrogate is legal JSON, but many readers refuse it
        return value if value.isascii() else value.encode("utf-8", "backslashreplace").decode()
    return {f.name: _encode(getattr(value, f.name)) for f in fields(value)} if is_dataclass(value) else value


def _expect(value: Any, kinds: tuple[type, ...], what: str) -> Any:
    if type(value) not in kinds:
        raise TypeError(f"expected {what}, found {value!r:.60}")
    return value


@cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    """Made once for each type, since a large report holds a million values."""
    if typing.get_origin(kind) in (types.UnionType, typing.Union):
        present = _decoder(typing.get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if typing.get_origin(kind) is tuple:
        item = _decoder(typing.get_args(kind)[0])
        return lambda value: tuple(map(item, _expect(value, (list,), "a list")))
    if kind is Frame:
        return _frame_decoder()
    if isinstance(kind, type) and is_dataclass(kind):
        return _dataclass_decoder(kind)
    if kind is str:
        return lambda value: _expect(value, (str,), "text")
    if kind in (int, float):
        return lambda value: kind(_expect(value, (int, float, bool), "a number"))
    return kind  # type: ignore[no-any-return]


def _dataclass_decoder(kind: type) -> Callable[[Any], Any]:
    known = typing.get_type_hints(kind)  # their decoders are looked up late, since a Wait can hold Waits
    optional = _NOT_IN_THE_SCHEMA.get(kind, {})

    def decode(value: Any) -> Any:
        given = optional | _expect(value, (dict,), "an object")
        if kind is Party:  # the first release has no such field, and says it only in these words
            given.setdefault("killed", str(given.get("ending")).startswith("killed by "))
        return kind(**{name: _decoder(known[name])(one) for name, one in given.items() if name in known})

    return decode


def _frame_decoder() -> Callable[[Any], Any]:
    """Frames are most of a report, and mostly the same few, so equal ones are shared."""
    decode_anew, known = _dataclass_decoder(Frame), {one.name for one in fields(Frame)} - {"locals"}
    shared = lru_cache(4096)(lambda *pairs: decode_anew(dict(pairs)))

    def decode(value: Any) -> Any:
        bare = shared(*[one for one in _expect(value, (dict,), "a frame").items() if one[0] in known])
        variables = _expect(value.get("locals", {}), (dict,), "an object").items()
        return replace(bare, locals=tuple((k, _decoder(str)(v)) for k, v in variables)) if variables else bare

    return decode


def encode_result(result: Result) -> dict[str, Any]:
    data: dict[str, Any] = _encode(result)
    data.update(data.pop("evidence"))
    graph = WaitGraph(result.evidence)
    threads = (thread for process in data["processes"] for thread in process["threads"])
    for node, thread in zip(graph.nodes, threads, strict=True):
        thread["waits_on"] = _encode(graph.waits_on(node))
        for task in thread["wait"]["tasks"] if thread["wait"] else ():
            if task["wait"] and (found := graph.find(node.process.pid, task["id"])):
                task["awaits"] = _encode(graph.waits_on(found))
    return data


def decode_result(data: dict[str, Any]) -> Result:
    evidence = {f.name: data[f.name] for f in fields(Evidence) if f.name in data}
    result: Result = _decoder(Result)({**data, "evidence": evidence})
    return result


def loads(text: str | bytes) -> Report:
    """Fields that this version does not know are ignored."""
    try:
        data = json.loads(text)
    except RecursionError:
        raise Unreadable("is nested too deeply to be a report. Name a file that --json wrote.") from None
    except ValueError as error:
        raise Unreadable(f"is not JSON ({error}). Name a file that --json wrote.") from None
    if not isinstance(data, dict) or type(data.get("schema")) is not int or data["schema"] < 1:
        raise Unreadable("is JSON, but not a harness report. Name a file that --json wrote.")
    if data["schema"] > SCHEMA:
        raise Unreadable(f"has schema {data['schema']}, but this harness reads only {SCHEMA}. Upgrade the harness.")
    try:
        results = (_expect(one, (dict,), "a result") for one in _expect(data.get("results"), (list,), "`results`"))
        report: Report = replace(_decoder(Report)({**data, "results": []}), results=tuple(map(decode_result, results)))
        if report.matrix and not report.matrix.builds:
            raise ValueError("its matrix has no builds")
        return replace(report, comparisons=tuple(_linked(report)))
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise Unreadable(f"is damaged, or from a newer harness: {error}. Write it again with --json.") from None


def _linked(report: Report) -> Iterator[Comparison]:
    """A program that filters or merges reports leaves stale positions, which would show another target's evidence."""
    positions: dict[tuple[str, str], list[int]] = {}
    for index, result in enumerate(report.results):
        positions.setdefault((result.target, result.build), []).append(index)

    def side(target: str, build: str, stated: tuple[int, ...]) -> tuple[int, ...]:
        if not (found := positions.get((target, build))):
            raise ValueError(f"it compares {target!r} on {build!r}, but has no such result")
        return stated if stated and set(stated) <= set(found) else tuple(found)

    for one in report.comparisons:
        buggy, fixed = side(one.target, one.buggy, one.buggy_results), side(one.target, one.fixed, one.fixed_results)
        yield replace(one, buggy_results=buggy, fixed_results=fixed)


def dumps(report: Report) -> str:
    data = {"schema": SCHEMA, **_encode(replace(report, results=()))}
    return json.dumps(data | {"results": [encode_result(result) for result in report.results]}) + "\n"
