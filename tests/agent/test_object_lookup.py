"""Looking through all objects keeps none of them alive."""

SOURCE = """
import gc, sys, weakref
with_blocks = sys.modules["_harness_agent.frames.with_blocks"]
class Thing: pass
gc.disable()
wanted, other = Thing(), Thing()
assert with_blocks.alive_at([id(wanted)]) == {id(wanted): wanted}
assert len(with_blocks.alive_of((Thing,))) == 2
references = weakref.ref(wanted), weakref.ref(other)
del wanted, other
assert [reference() for reference in references] == [None, None]
"""


def test_objects_are_freed_without_a_collection(project, each_python):
    assert project.run_source(SOURCE, "--build", each_python).outcome == "passed"
