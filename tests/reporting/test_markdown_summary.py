"""The Markdown report, as an independent parser reads it."""

import pytest
import sample_reports as samples
from markdown_it import MarkdownIt

from harness.model.results import Matrix, Report
from harness.reporting import markdown
from harness.reporting.plain import for_terminal, one_line


def tokens(report):
    blocks = MarkdownIt("commonmark").enable("table").parse(markdown.dumps(report))
    return [token for block in blocks for token in block.children or [block]]


@pytest.mark.parametrize("command", ["run", "compare", "matrix", "bisect"])
def test_awkward_text_changes_nothing_outside_code(command):
    def outside_code(word):
        found = tokens(samples.of_every_command(word)[command])
        return [(token.type, token.type in ("code_inline", "fence") or token.content) for token in found]

    assert outside_code(samples.AWKWARD) == outside_code("word")
    written = markdown.dumps(samples.of_every_command(samples.AWKWARD)[command])
    assert for_terminal(written) == written


@pytest.mark.parametrize("name", ["a|b", "`a`", "a``b", "a\\|b", "<b>\n\x00"])
def test_a_name_in_a_table_reads_as_it_is(name):
    spans = [token.content for token in tokens(Report((samples.fork_hang(name),))) if token.type == "code_inline"]
    assert spans[:2] == [one_line(name), "old"]


def test_it_fits_a_comment_and_keeps_the_trouble():
    hangs = [samples.fork_hang(f"s.py::{'😀' * 50}{n}", word="😀" * 3000) for n in range(1000)]
    report = samples.compared(hangs, fixed=lambda one: one if one is hangs[-1] else samples.passed(one))
    written = markdown.dumps(report)
    assert len(written.encode()) <= markdown.MOST_BYTES
    assert "**still_broken**" in written and "### still_broken" in written and "more rows" in written
    wide = Report(tuple(hangs), matrix=Matrix(tuple(f"{'😀' * 300}{n}" for n in range(12)), ("😀" * 500,) * 500))
    assert len(markdown.dumps(wide).encode()) <= markdown.MOST_BYTES


def test_the_job_summary_is_added_to(project):
    summary = project.folder / project.write("summary", "Earlier words.\n\n")
    project.run_source("raise SystemExit(1)", "--markdown", summary, env={"GITHUB_STEP_SUMMARY": str(summary)})
    assert summary.read_text().startswith("Earlier words.\n\n## Runs: 1 failed")
