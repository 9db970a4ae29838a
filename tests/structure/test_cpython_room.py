"""Only `agent/cpython/` depends on the interpreter, so that a new version of Python is a change to that folder."""

import ast
import dis

from sources import ROOT, files, imports, nodes

MODULES = {"dis", "opcode", "ctypes"}
ATTRIBUTES = {"ctypes", "version_info", "hexversion", "abiflags", "implementation", "opname", "co_code"}


def is_outside(file):
    return not file.startswith(("harness/agent/cpython/", "harness/agent/boot/"))


def outside():
    return [path for path in files("harness/agent") if is_outside(str(path.relative_to(ROOT)))]


def test_the_rest_of_the_agent_imports_no_module_that_depends_on_the_interpreter():
    found = {(file, name) for file, name in imports("harness/agent") if name.split(".")[0] in MODULES}
    assert {(file, name) for file, name in found if is_outside(file)} == set()


def test_the_rest_of_the_agent_checks_no_version_and_reads_no_raw_code():
    used = [(path, node) for path in outside() for node in nodes(path) if isinstance(node, ast.Attribute)]
    assert [f"{path}:{node.lineno}" for path, node in used if node.attr in ATTRIBUTES] == []


def test_the_rest_of_the_agent_names_no_opcode():
    texts = [(path, node) for path in outside() for node in nodes(path) if isinstance(node, ast.Constant)]
    named = [(path, node) for path, node in texts if isinstance(node.value, str) and node.value in dis.opmap]
    assert [f"{path}:{node.lineno}" for path, node in named] == []
