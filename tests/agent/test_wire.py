"""Messages cross whole or not at all."""

import os
import random

import pytest

from harness.agent import wire
from harness.agent.wire import records
from harness.inspection.journal import Journal


def _message(dice):
    return dice.randrange(-300, 300), bytes(dice.choices(b"\xf5\xf601\n\0", k=dice.randrange(12))), ["é\udcff", None]


@pytest.mark.parametrize("seed", range(20))
def test_torn_frames_and_foreign_bytes_spoil_no_other_frame(seed):
    dice, whole, stream = random.Random(seed), [], b""
    for _ in range(100):
        frame = wire.encode(message := _message(dice))
        if dice.random() < 0.3:
            stream += frame[: dice.randrange(len(frame))]
        else:
            stream += frame + dice.choice([b"", b"a stray line\n", b"\xf5not ours", b"\xf500000001?"])
            whole.append(message)
    found, rest = [], b""
    while stream:
        size = dice.randrange(1, 80)
        messages, rest = wire.decode(rest + stream[:size])
        found, stream = found + messages, stream[size:]
    assert found == whole


def test_a_pipe_gives_one_message_at_a_time_and_none_for_a_torn_one():
    reading, writing = os.pipe()
    wire.send(writing, b"\xf5")
    wire.send(writing, {"second": 2})
    os.write(writing, wire.encode("third")[:-1])
    os.close(writing)
    assert [wire.receive(reading) for _ in range(4)] == [b"\xf5", {"second": 2}, None, None]
    os.close(reading)


def test_the_journal_skips_what_is_no_whole_event(tmp_path):
    lost = [records.ThreadFacts(pid=1, tid=2, name="lost")]
    fork = records.Forked(pid=7, parent=1, parent_tid=1, thread="main", ident=3, stack=[], lost=lost, lost_native=[])
    malformed = [(..., "Unknown", []), (..., [], []), (..., "records.Reaped", [7]), records.Reaped(pid=8)]
    foreign = [5, {"event": "fork"}, lost[0], *malformed]
    (tmp_path / wire.JOURNAL).write_bytes(b"".join(map(wire.encode, [*foreign, fork])))
    journal = Journal(str(tmp_path))
    journal.catch_up()
    assert list(journal.processes) == [7]
    assert [thread.name for thread in journal.of(7).fork.lost] == ["lost"]
