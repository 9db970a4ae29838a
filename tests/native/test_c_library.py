"""The C library builds without a warning, and the sanitizers find nothing in it."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.builds import native_library

PROGRAM = Path(__file__).parents[1] / "programs" / "native_threads" / "every_hook.c"
RUNTIMES = {"address,undefined": "libasan.so", "thread": "libtsan.so"}

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="it needs gcc")


def build(folder, *flags):
    library, program = folder / "harness-native.so", folder / "program"
    sources = sorted(native_library.SOURCES.glob("*.c"))
    strict = ["gcc", *native_library.FLAGS, "-Wall", "-Wextra", "-Werror", *flags]
    subprocess.run([*strict, *sources, "-o", library, *native_library.LINKING], check=True)
    subprocess.run([*strict, PROGRAM, "-o", program], check=True)
    return library, program


def run(program, preloaded):
    variables = {**os.environ, "LD_PRELOAD": preloaded, "ASAN_OPTIONS": "verify_asan_link_order=0:detect_leaks=0"}
    done = subprocess.run([program], env=variables, capture_output=True, text=True, timeout=120)
    if "unexpected memory mapping" in done.stderr:
        pytest.skip("this kernel's address space is too random for this sanitizer")
    assert (done.returncode, done.stderr) == (0, "")


def test_it_builds_without_a_warning_and_changes_no_result(tmp_path):
    library, program = build(tmp_path)
    run(program, str(library))


@pytest.mark.parametrize("sanitizer", RUNTIMES)
def test_a_sanitizer_finds_nothing(tmp_path, sanitizer):
    """Ours comes first here. Behind the runtime, as with --native, it would see only that as its caller."""
    runtime = subprocess.check_output(["gcc", f"-print-file-name={RUNTIMES[sanitizer]}"], text=True).strip()
    if not os.path.isabs(runtime):
        pytest.skip(f"it needs {runtime}")
    library, program = build(tmp_path, "-O1", f"-fsanitize={sanitizer}", "-fno-sanitize-recover=all")
    run(program, str(library))
    run(program, f"{runtime}:{library}")
