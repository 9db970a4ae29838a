"""The fixed engine survives chosen schedules. For a long search, run `engine_under_schedules.py` with the command."""

from pathlib import Path


def test_no_schedule_breaks_the_fixed_engine(project):
    done = project.harness("run", "--explore", "15", Path(__file__).with_name("engine_under_schedules.py"))
    assert {(result["outcome"], result["exploration"]["schedules"]) for result in done.report["results"]} == {
        ("passed", 15)
    }
    assert len(done.report["results"]) > 1
