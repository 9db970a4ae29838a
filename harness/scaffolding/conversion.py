"""Turn a reporter's script into a scenario that behaves as the script does.

Where it makes no difference, the script's code becomes the body of the scenario. Otherwise it stays module-level code,
and the scenario runs it as `__main__`. Either way each call starts with fresh state, which a search relies on.
"""

from __future__ import annotations

import ast
import json
import os
import re
import symtable
import sys
import textwrap
import warnings
from collections.abc import Iterator, Mapping

from ..discovery.declarations import read_scenarios
from ..model.errors import UsageError
from ..reporting.plain import one_line
from . import script_needs, source_text, templating

_IMPORT = "from harness import scenario"
# runpy would put the old __main__ back while the script's threads may still be pickling its functions.
_AS_MAIN = '''\
{decorator}
def {function}():
    """Run the script below as the main module, since it depends on being that."""
    import os
    import sys
    import types

{search_path}    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = os.path.abspath(__file__)
    with open(__file__, "rb") as file:
        code = compile(file.read(), __file__, "exec")
    exec(code, vars(main))


if __name__ in ("__main__", "__mp_main__"):  # the second is a process that multiprocessing spawned
'''


def convert(
    script: str, path: str, function: str, builds: Mapping[str, str], *, explore: bool
) -> tuple[str, list[str]]:
    """The source for the file at `path`, and what its author should know."""
    source = source_text.read(script)
    tree = source_text.parse(source)
    if any(one.function for one in read_scenarios(script, script)):
        raise UsageError(f"{script} holds scenarios already. Run them with: harness run {script}")
    if tree.body == script_needs.preamble(tree):
        raise UsageError(f"{script} has no code. Drop --from to start from a template.")
    decorator = templating.decorator(builds, templating.SEARCH if explore else {})
    folder, home = os.path.dirname(os.path.realpath(script)), os.path.dirname(os.path.realpath(path))
    neighbours = script_needs.neighbours(tree, folder) if folder != home else []
    notes = list(_notes_on_moving(tree, neighbours)) if folder != home else []
    # A scenario finds the modules of the current folder by itself.
    search_path = os.path.relpath(folder, home) if neighbours and folder != os.path.realpath(os.curdir) else ""
    text = None if search_path else _as_function(source, tree, decorator, function)
    text = text or _as_main(source, tree, decorator, function, search_path)
    if text is None:
        raise UsageError(f"{script} cannot be indented without changing it. Use it as it is: harness run {script}")
    return f"# Made from {one_line(os.path.basename(script))}.\n\n{text}", notes


def _notes_on_moving(tree: ast.Module, neighbours: list[str]) -> Iterator[str]:
    if neighbours:
        yield f"It imports {', '.join(neighbours)} from the script's folder, so keep that too."
    if "__file__" in script_needs.names(tree):
        yield "It uses __file__, which is now the scenario's. Move any files that it looks for beside it."


def _joined(head: str, rest: str) -> str:
    return f"{head.strip()}\n\n{_IMPORT}\n\n\n{rest.rstrip()}\n".lstrip()


def _last_block(text: str) -> list[str] | None:
    """The statements in the file's last block. Comparing them with the script's shows that no edit changed one."""
    try:
        block = source_text.parse(text).body[-1]
    except SyntaxError:
        return None
    return _dumped(block.body) if isinstance(block, ast.If | ast.FunctionDef) else None


def _dumped(statements: list[ast.stmt]) -> list[str]:
    return [ast.dump(node) for node in statements if not isinstance(node, ast.Global)]


def _as_main(source: str, tree: ast.Module, decorator: str, function: str, search_path: str) -> str | None:
    above = script_needs.preamble(tree)
    head, rest = source_text.cut(source, above)
    quoted = json.dumps(search_path, ensure_ascii=False)
    line = f"    sys.path.insert(0, os.path.join(os.path.dirname(__file__), {quoted}))\n"
    start = _AS_MAIN.format(decorator=decorator, function=function, search_path=line if search_path else "")
    text = _joined(head, start + source_text.indented(rest).lstrip("\n"))
    return text if _last_block(text) == _dumped(tree.body[len(above) :]) else None


def _as_function(source: str, tree: ast.Module, decorator: str, function: str) -> str | None:
    guard = script_needs.main_guard(tree)
    taken = script_needs.names(tree)
    # A spawned process imports the file by its name, which a standard module would take first.
    if script_needs.must_be_main(tree, guard) or {function, "scenario"} & taken or function in sys.stdlib_module_names:
        return None
    above = tree.body[:-1] if guard else script_needs.imports(tree)
    head, rest = source_text.cut(source, above)
    body, indent = source_text.indented(rest), source_text.INDENT
    if guard:
        line = source.split("\n")[guard.body[0].lineno - 1]
        indent = line[: len(line) - len(line.lstrip())]
        body = re.sub(r"(?m)^if\b[^#\n]*: *(?=#|$)", indent, rest, count=1)  # a comment on that line stays
    body = re.sub(r"\A\s*\n", "", body)
    start = f"{decorator}\ndef {function}():\n"
    text = _joined(head, start + _global_statements(start + body, indent) + body)
    return text if _last_block(text) == _dumped(guard.body if guard else tree.body[len(above) :]) else None


def _global_statements(function: str, indent: str) -> str:
    """The script's names stay globals: its functions may assign them, pickle finds only those, and none dies early."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scope = symtable.symtable(function, "<scenario>", "exec").get_children()[-1]
    except SyntaxError:  # the caller's own check finds it too
        return ""
    names = " ".join(one.get_name() for one in scope.get_symbols() if one.is_local() and one.get_name().isidentifier())
    lines = [f"{indent}global {', '.join(line.split())}\n" for line in textwrap.wrap(names, 70, break_long_words=False)]
    return "".join(lines) + "\n" if lines else ""
