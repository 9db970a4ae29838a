"""Native stacks, the waits that they show, and crashes, in libraries of C, C++ and Rust."""

import subprocess
import sys
from pathlib import Path

import pytest

from harness.inspection.gathering import frames
from harness.inspection.native import libdw, names, symbols

SOURCES = Path(__file__).parent.parent / "programs" / "native_stacks"
COMPILERS = {
    "c": ["gcc", "-shared", "-fPIC", "-pthread"],
    "cpp": ["g++", "-std=c++20", "-shared", "-fPIC", "-pthread"],
    "rs": ["rustc", "--crate-type=cdylib"],
}
LOCKS = {"mutex": "table", "read_lock": "written", "write_lock": "shared", "once": "setup", "condition": "ready"}
WAITS = {
    "c": {*LOCKS, "semaphore", "barrier"},
    "cpp": {*LOCKS, "semaphore", "future", "static_guard"},
    "rs": {*LOCKS, "barrier", "channel"},
}
HELD = {"c": {"mutex", "read_lock", "once"}, "cpp": {"mutex", "read_lock", "once", "static_guard"}, "rs": {"once"}}

pytestmark = pytest.mark.skipif(not libdw.load(), reason="it needs libdw")


@pytest.fixture(scope="module")
def build(compiled):
    def build(language, flags="-g -O2"):
        return str(compiled("libwaits.so", *COMPILERS[language], *flags.split(), SOURCES / f"waits.{language}"))

    return build


def calling(library, function="run"):
    return f"import ctypes; ctypes.CDLL({library!r}).{function}()"


def threads(done):
    return {thread["name"].partition("/")[0]: thread for thread in done.result["processes"][0]["threads"]}


def own(thread):
    return [frame for frame in thread["native_frames"] if frame["file"].startswith(str(SOURCES))]


def check_waits(done, language):
    found = threads(done)
    main = found.pop("MainThread")
    assert {name: one["wait"]["primitive"] for name, one in found.items()} == {name: name for name in WAITS[language]}
    holders = {name: one["wait"]["holder"]["tid"] for name, one in found.items() if one["wait"]["holder"]}
    assert holders == dict.fromkeys(HELD[language], main["tid"])
    assert {name: found[name]["wait"]["name"].rpartition("::")[2].lower() for name in LOCKS} == LOCKS
    assert main["wait"]["threads"] == [found["once"]["tid"]]
    assert own(main)[-1]["function"] == "run"
    assert own(found["mutex"])[0]["function"].endswith("lock_table")
    assert "table" in own(found["mutex"])[0]["source"].lower()
    assert (done.outcome, done.cause) == ("hung", "lock_cycle")


@pytest.mark.parametrize(
    ("language", "flags"), [("c", "-g -O0"), ("c", "-g -O2"), ("cpp", "-g -O0"), ("cpp", "-g -O2"), ("rs", "-g -O")]
)
def test_each_wait_has_its_kind_its_name_its_holder_and_its_line(project, build, language, flags):
    check_waits(project.run_source(calling(build(language, flags))), language)


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_attach_finds_the_frame_pointer_without_a_stop(project, build, language):
    source = "import ctypes; ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_long(-1)); print(flush=True)\n"
    command = [sys.executable, "-c", source + calling(build(language, "-g -O0"))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            check_waits(project.harness("attach", "--json", "report.json", str(process.pid)), language)
        finally:
            process.kill()


def test_a_stripped_library_gives_the_kinds_and_the_holders(project, build):
    done = project.run_source(calling(build("c", "-O2 -s")))
    found = threads(done)
    assert {found[name]["wait"]["primitive"] for name in WAITS["c"]} == WAITS["c"]
    assert not any(thread["wait"]["name"] for name, thread in found.items() if name != "MainThread")
    assert done.cause == "lock_cycle"


def test_without_an_unwinder_a_hang_is_still_proven(project, build):
    source = "import sys; from harness.inspection.native import libdw; libdw.load = lambda: None\n"
    source += "from harness.cli.main import main; sys.exit(main())"
    done = project.call([sys.executable, "-c", source, "run", project.write("hang.py", calling(build("c")))])
    assert done.out.startswith("HUNG") and "lock_table" not in done.out and not done.err


@pytest.mark.parametrize(
    ("language", "function", "cause"),
    [
        ("c", "upgrade", "self_wait"),
        ("c", "write_after_a_reader", "unknown"),
        ("c", "lock_after_a_leaver", "owner_exited"),
        ("cpp", "cross_statics", "lock_cycle"),
        ("cpp", "fork_on_a_worker", "self_wait"),
        ("cpp", "fork_on_the_caller", "unknown"),
        ("cpp", "fork_awaits_something_else", "unknown"),
        ("cpp", "fork_beside_a_stuck_worker", "unknown"),
    ],
)
def test_a_cause_is_named_only_if_the_stacks_show_it(project, build, language, function, cause):
    done = project.run_source(calling(build(language), function))
    assert (done.outcome, done.cause) == ("hung", cause)


def test_a_running_thread_has_its_stack(project, build):
    done = project.run_source(calling(build("c"), "join_a_spinner"), "--timeout", "0.5")
    assert [frame["function"] for frame in own(threads(done)["spinner"])] == ["spin"]


def test_reports_for_people_fold_what_json_keeps(project, build):
    done = project.run_source(calling(build("cpp")), "--html", "report.html", "--markdown", "report.md")
    assert "std::mutex::lock" in [frame["function"] for frame in threads(done)["mutex"]["native_frames"]]
    for text in (done.out, *((project.folder / name).read_text() for name in ("report.html", "report.md"))):
        assert "store::lock_table" in text and "std::mutex::lock" not in text and "PyEval" not in text


def test_a_watched_test_has_native_stacks_and_so_has_its_crash(project, build):
    hang, crash = calling(build("c"), "upgrade"), calling(build("c"), "crash_on_a_thread")
    project.write("test_hang.py", f"def test_hang(): {hang}")
    project.write("test_crash.py", f"def test_crash(): {crash}")
    assert "write_shared" in project.pytest("--harness-watch", "test_hang.py").out
    done = project.call([sys.executable, "-m", "pytest", "--harness-watch", "test_crash.py"])
    assert "write_nowhere" in done.err


@pytest.mark.parametrize(
    ("function", "status", "stack"),
    [
        ("crash_on_a_thread", -11, ["store", "write_nowhere"]),
        ("call_nothing", -11, ["call_nothing"]),
        ("give_up", -6, ["give_up"]),
    ],
)
def test_the_thread_that_crashed_comes_first_with_its_native_stack(project, build, function, status, stack):
    done = project.run_source(calling(build("c"), function))
    assert (done.outcome, done.result["exit_status"]) == ("crashed", status)
    crashed, *others = done.result["processes"][0]["threads"]
    assert [frame["function"] for frame in own(crashed)] == stack
    assert [thread["name"] for thread in (crashed, *others) if thread["frames"]] == ["MainThread"]


def test_a_crash_has_its_native_stack_on_each_python(project, build, each_python):
    done = project.run_source(calling(build("c"), "give_up"), "--build", each_python)
    assert [frame["function"] for frame in own(done.result["processes"][0]["threads"][0])] == ["give_up"]


def test_a_site_in_a_library_becomes_its_frames(build):
    library = build("c")
    (frame,) = frames.stack([(library, symbols.offset_of(library, "give_up"), frames.NATIVE)])
    assert (frame.function, frame.origin, frame.source) == ("give_up", "native", "void give_up(void) { abort(); }")


def test_a_file_that_is_no_library_gives_its_name_and_the_offset(build, tmp_path):
    (tmp_path / "cut.so").write_bytes(Path(build("c")).read_bytes()[:1000])
    (tmp_path / "text.so").write_text("text")
    for name in ("cut.so", "text.so", "missing.so"):
        assert [frame.function for frame in symbols.frames_at(str(tmp_path / name), [16])[16]] == [f"{name}+0x10"]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("work.constprop.0", "work"),
        ("_ZN12_GLOBAL__N_14Pool4stopEv.cold", "Pool::stop"),
        ("_Z3maxIiESt6vectorIT_SaIS1_EES1_", "max"),
        ("_ZNK3KeyltERKS_", "Key::operator<"),
        ("_ZZN4Pool5startEvENKUlvE_clEv", "Pool::start::{lambda#1}::operator()"),
        (
            "_ZN60_$LT$pool..Job$LT$T$GT$$u20$as$u20$core..ops..drop..Drop$GT$4drop17h0123456789abcdefE",
            "pool::Job::drop",
        ),
        ("_RNvMs0_NtNtCsjrHSEGnQ3l9_3std4sync7barrierNtB5_7Barrier4wait", "std::sync::barrier::Barrier::wait"),
        ("_RNCINvCs1_4pool3runRShE0B4_", "pool::run::{closure}"),
        ("_RNvB_3cut", "_RNvB_3cut"),
    ],
)
def test_a_symbol_reads_as_its_author_wrote_it(symbol, name):
    assert names.readable(symbol) == name
