"""What the kernel and faulthandler write is read back as it was meant, for seeded random inputs."""

import random

import pytest

from harness.inspection.gathering import faults
from harness.inspection.linux import memory, procfs, syscalls

SEEDS = range(200)


def text(chance):
    return "".join(chance.choice(["a", "b c", "é", "漢", "😀", '"', ", ", "(deleted)", "-", ":"]) for _ in range(5))


def test_system_calls():
    for chance in map(random.Random, SEEDS):
        number, words = chance.randrange(500), [chance.getrandbits(chance.choice([1, 32, 64])) for _ in range(8)]
        line = f"{number} {' '.join(map(hex, words))}\n".encode()
        assert procfs.parse_call(line) == procfs.Call(number, tuple(words[:6]), *words[6:])


@pytest.mark.parametrize("line", [b"running\n", b"-1 0x7ffd 0x7f12\n", b""])
def test_a_thread_in_no_call(line):
    assert procfs.parse_call(line) is None


def test_memory_maps():
    for chance in map(random.Random, SEEDS):
        maps = [
            memory.Mapping(start, start + 4096, chance.choice(["r-xp", "rw-s"]), start >> 8, start % 999, path)
            for start in chance.sample(range(1 << 47), 5)
            for path in [chance.choice(["", "[heap]", f"/{text(chance)}.so"])]
        ]
        lines = [f"{m.start:x}-{m.end:x} {m.permissions} {m.offset:08x} 08:01 {m.inode}    {m.path}\n" for m in maps]
        assert memory.parse_maps("".join(lines)) == maps


def test_faulthandler_dumps_whole_and_cut_short():
    for chance in map(random.Random, SEEDS):
        stacks = {
            chance.getrandbits(48): [(f"/{text(chance)}.py", chance.randrange(9999), "fé") for _ in range(3)]
            for _ in range(chance.randint(1, 4))
        }
        current, dump = chance.choice(list(stacks)), "noise\nFatal Python error: Aborted\n\n"
        for ident, stack in stacks.items():
            name = chance.choice(["", " [worker]"])
            dump += (
                f"{'Current thread' if ident == current else 'Thread'} {ident:#018x}{name} (most recent call first):\n"
            )
            dump += "".join(f'  File "{file}", line {line} in {function}\n' for file, line, function in stack) + "\n"
        dump = dump.encode("ascii", "backslashreplace").decode()
        parsed, writer = faults.parse(dump)
        assert writer == current
        assert {ident: [(f.file, f.line, f.function) for f in stack] for ident, stack in parsed.items()} == stacks
        faults.parse(dump[: chance.randrange(len(dump))])


@pytest.mark.parametrize("machine", syscalls.MACHINES)
def test_each_processor_has_the_calls_that_python_waits_in(machine):
    assert {"futex", "read", "write", "wait4", "ppoll", "epoll_pwait", "flock"} <= set(syscalls.names(machine).values())
