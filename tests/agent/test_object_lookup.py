"""Looking through all objects keeps none of them alive."""

SOURCE = """
import gc, sys, weakref
from _harness_agent.frames.census import Census
class Thing: pass
gc.disable()
wanted, other = Thing(), Thing()
assert Census(gently=False).at([id(wanted)], {}) == {id(wanted): wanted}
assert len(Census(gently=False).of((Thing,))) == 2
references = weakref.ref(wanted), weakref.ref(other)
del wanted, other
assert [reference() for reference in references] == [None, None]
"""


def test_objects_are_freed_without_a_collection(project, each_python):
    assert project.run_source(SOURCE, "--build", each_python).outcome == "passed"
