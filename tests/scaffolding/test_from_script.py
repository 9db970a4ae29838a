"""`harness new --from`: the scenario does what the script does."""

import runpy
import sys

import pytest

from harness.model.errors import UsageError
from harness.scaffolding import conversion

SPAWN = """
    import multiprocessing
    {state}
    def square(n):
        return n * n  # kept
    if __name__ == "__main__":  # kept too
      with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.map(square, [2]))
"""
# Each with whether it can become the body of a function.
SCRIPTS = {
    "globals": (True, "n = 0\ndef add():\n    global n\n    n += 1\nadd()\nclass A:\n    n = n\nprint(n, A.n)"),
    "pickle": (True, "import pickle\nclass A: pass\ndef f(): pass\nprint(len(pickle.loads(pickle.dumps([A(), f]))))"),
    "strings": (True, 'x = 1  # kept\nprint("""a\n  b\n\n""", f"""{x}\n c{x:\\\n>3}""", "d\\\ne", b"""\n#!""")'),
    "future": (
        True,
        '"""Doc."""\nfrom __future__ import annotations\ndef f(a: Missing): pass\nprint(f.__annotations__)',
    ),
    "exit": (True, "import sys; print('é'); sys.exit(7)"),
    "tabs": (True, "if 1:\n\tif 2:\n\t\tprint(3)\n\x0cprint(4)"),
    "guard": (
        True,
        "import sys\nN = 3\ndef main():\n\treturn N + n\nif '__main__' == __name__:\n\tn = 1\n\tsys.exit(main())",
    ),
    "guard with state": (False, "seen = []\nif __name__ == '__main__':\n    seen.append(1)\n    print(seen)"),
    "guard with else": (False, "if __name__ == '__main__': print(1)\nelse: print(2)"),
    "guard on one line": (False, "if __name__ == '__main__': print(1)"),
    "star": (False, "from __future__ import division; e = 1\nfrom math import *\nprint(e)"),
    "annotated": (False, "n: int = 1\ndef f():\n    return n\nprint(f())"),
    "exec": (False, "exec('n = 5')\nprint(n, locals() is globals(), __name__)"),
    "own names": (False, "scenario = 1\ndef it():\n    return scenario\nprint(it())"),
    "main module": (False, "import __main__\nn = 1\nprint(__main__.n)"),
    "only imports": (False, "import json"),
    "latin-1": (True, b"#!/usr/bin/python\r\n# coding: latin-1\r\nprint('''\xe9\r\n''')\r\n"),
    "bom": (True, b"\xef\xbb\xbf# kept\rprint('\xc3\xa9\xe2\x80\xa8')"),
}


@pytest.mark.parametrize("case", SCRIPTS)
def test_every_call_does_what_the_script_does(case, tmp_path, capsys, monkeypatch):
    def effect(function):
        try:
            function()
            ending = None
        except SystemExit as error:
            ending = repr(error)
        return ending, capsys.readouterr().out

    (as_function, source), script, path = SCRIPTS[case], tmp_path / "repro.py", tmp_path / "it.py"
    script.write_bytes(source if isinstance(source, bytes) else source.encode())
    expected = effect(lambda: runpy.run_path(str(script), run_name="__main__"))
    text, _ = conversion.convert(str(script), str(path), "it", {}, explore=False)
    path.write_text(text, encoding="utf-8")
    assert ("__mp_main__" not in text) == as_function
    assert text.count("# kept") == script.read_bytes().count(b"# kept")
    module = type(sys)("it")
    module.__file__ = str(path)
    monkeypatch.setitem(sys.modules, "it", module)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    scenario = module.it
    assert capsys.readouterr().out == ""
    assert [effect(scenario), effect(scenario)] == [expected, expected]


@pytest.mark.parametrize(
    ("source", "outcome", "cause", "printed"),
    [
        (SPAWN.format(state=""), "passed", None, "[4]\n"),
        (SPAWN.format(state="state = []"), "passed", None, "[4]\n"),
        ("import unittest\nclass T(unittest.TestCase):\n  def test(self): 1 / 0\nunittest.main()", "failed", None, ""),
        ("import beside\nprint(beside.WORD)", "passed", None, "found\n"),
        ("import threading\nthreading.Thread(target=threading.Event().wait).start()", "hung", "exit_blocked", ""),
    ],
    ids=["spawn", "spawn with state", "unittest", "neighbour", "hang at exit"],
)
def test_the_scenario_runs_without_the_script(project, source, outcome, cause, printed):
    project.write("sent/beside.py", "WORD = 'found'")
    assert project.harness("new", "it", "--from", project.write("sent/repro.py", source)).status == 0
    (project.folder / "sent/repro.py").unlink()
    done = project.harness("run", "scenarios/it.py::it")
    assert (done.outcome, done.cause, done.result["stdout"]["head"]) == (outcome, cause, printed)
    assert (project.folder / "scenarios/it.py").read_text().count("# kept") == source.count("# kept")


@pytest.mark.parametrize("source", ['"""Only words."""', "return 1", "\0", "@scenario\ndef it(): pass"])
def test_what_is_no_script_is_refused(tmp_path, source):
    (script := tmp_path / "repro.py").write_text(source)
    with pytest.raises(UsageError):
        conversion.convert(str(script), "it.py", "it", {}, explore=False)
