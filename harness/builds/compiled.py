"""What a build has compiled, and what it could have. An optional extension that fails to compile fails no build."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping

# The variables that compilers, linkers and build tools read. Any other belongs in the `env` of a named build.
_BUILD_VARIABLE = re.compile(
    r"\w*FLAGS|\w*FLAGS_\w+|CC|CXX|CPP|FC|F77|F90|LD|AR|LIBS|LDSHARED|LDCXXSHARED|CPATH|\w+_INCLUDE_PATH|LIBRARY_PATH"
    r"|(CMAKE|SKBUILD|MESON|MATURIN|PYO3|CYTHON|SETUPTOOLS|HATCH_BUILD|CARGO_BUILD|CARGO_PROFILE|PKG_CONFIG)_\w+"
    r"|RUSTC|RUSTUP_TOOLCHAIN|CUDA_HOME|CUDA_PATH|CUDACXX|CUDAARCHS|TORCH_CUDA_ARCH_LIST|MACOSX_DEPLOYMENT_TARGET"
)
_ONLY_ABOUT_SPEED = ("MAKEFLAGS", "MFLAGS", "CMAKE_BUILD_PARALLEL_LEVEL", "CARGO_BUILD_JOBS")
_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".m", ".pyx", ".rs", ".f", ".f90", ".zig", ".go")
_ENTRY_POINT = re.compile(rb"(?:PyInit_|(?:PYBIND11|NB|BOOST_PYTHON)_MODULE\(\s*|#\[pymodule\]\s*(?:pub )?fn )(\w+)")
_COMPLAINT = re.compile(r"\berror(\[\w+\])?:|\bError compiling|undefined reference|\bfailed:|cannot find -l", re.I)
_MOST_LINES = 30


def build_variables(variables: Mapping[str, str]) -> dict[str, str]:
    """Those that can change what is compiled."""
    names = (name for name in variables if _BUILD_VARIABLE.fullmatch(name) and name not in _ONLY_ABOUT_SPEED)
    return {name: variables[name] for name in names if variables[name]}


def sources(folder: str, names: Iterable[str]) -> dict[str, list[str]]:
    """For each of these files that is native source, the modules that it defines, without their packages."""
    found = {}
    for name in names:
        stem, extension = os.path.splitext(os.path.basename(name))
        if extension.lower() in _SOURCES and os.path.isfile(path := os.path.join(folder, name)):
            with open(path, "rb") as file:
                found[name] = [one.decode() for one in _ENTRY_POINT.findall(file.read())]
            if extension == ".pyx":
                found[name].append(stem)
    return found


def complaints(output: str) -> str:
    """The errors in the build tools' output, with the lines that quote the source."""
    kept: list[str] = []
    is_quoting = False
    for line in output.splitlines():
        is_quoting = bool(_COMPLAINT.search(line)) or (is_quoting and line.startswith(" "))
        if is_quoting:
            kept.append(line[:300])
    return "\n".join(kept[:_MOST_LINES])
