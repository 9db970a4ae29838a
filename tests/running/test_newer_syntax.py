"""A scenario may be written for a build that knows more syntax than the harness's own Python."""

NEWER = '''
    from harness import scenario
    TEXT = """
    def at_the_margin(:
    """
    type Pair[T] = tuple[T, T]
    try:
        pass
    except KeyError, IndexError:
        pass
    LIMIT = 20

    @scenario(timeout=LIMIT)
    def passes():
        assert t"{LIMIT}".values == (20,)

    @scenario
    def never_runs():
        yield t""
'''


def test_the_build_judges_the_syntax(project, python):
    project.write("newer.py", NEWER)
    done = project.harness("run", "--build", python("3.14"), "--build", python("3.7"), "newer.py")
    assert [(one["target"], one["outcome"]) for one in done.report["results"]] == [
        ("newer.py::passes", "passed"),
        ("newer.py::passes", "error"),
        ("newer.py::never_runs", "error"),
        ("newer.py::never_runs", "error"),
    ]


def test_a_scenario_whose_heading_cannot_be_read_does_not_vanish(project):
    project.write(
        "broken.py", "from harness import scenario\n@scenario\ndef one(): pass\n@scenario\ndef two(1): pass\n"
    )
    assert project.harness("run", "broken.py").outcome == "error"
