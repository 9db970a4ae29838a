"""The manual and `--help` name all that a user can type or get back, and their examples are valid."""

import inspect
import re
import shlex

import pytest
from pages import PAGES, ROOT, blocks, code_spans

import harness
from harness import config
from harness.agent.explorer.core import gaps
from harness.cli import arguments
from harness.model.results import CauseKind, Verdict

TOP, COMMANDS = arguments._parsers()
PARSERS = {"harness": TOP, **COMMANDS}
REFERENCE = "docs/command-line.md"


def words_in_code(page):
    return {word for code in code_spans(page) for word in re.findall(r"[\w-]+", code)}


def command_of(line):
    return arguments.parse(shlex.split(line, comments=True)[1:]).command


@pytest.mark.parametrize("name", PARSERS)
def test_every_command_and_option_is_in_the_reference(name):
    options = {flag for action in PARSERS[name]._actions for flag in action.option_strings} - {"-h"}
    assert {name, *options} - words_in_code(REFERENCE) == set()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        (REFERENCE, [outcome.value for outcome in harness.Outcome]),
        (REFERENCE, [*config._KEYS, *config._BUILD_KEYS]),
        ("docs/comparing.md", [verdict.value for verdict in Verdict]),
        ("docs/causes.md", [kind.value for kind in CauseKind]),
        ("docs/scenarios.md", list(inspect.signature(harness.scenario).parameters)[1:]),
        ("docs/scenarios.md", set(harness.__all__) - {"scenario"}),
        ("docs/design/search-rules.md", [word for name, word in vars(gaps).items() if name.isupper()]),
    ],
    ids=["outcomes", "settings", "verdicts", "causes", "scenario options", "kit", "untried"],
)
def test_every_name_is_on_its_page(page, names):
    assert set(names) - words_in_code(page) == set()


def test_every_variable_is_in_the_manual():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "harness").rglob("*.py"))
    described = words_in_code(REFERENCE) | words_in_code("docs/design/running.md")
    assert set(re.findall(r'"(HARNESS_\w+)"', source)) - described == set()


@pytest.mark.parametrize("name", PARSERS)
def test_help_has_valid_examples(name):
    examples = re.findall(r"(?m)^  (harness .*?)(?:  .*)?$", PARSERS[name].format_help().partition("examples:")[2])
    commands = set(map(command_of, examples))
    assert commands == {name} if name in COMMANDS else commands


def test_the_commands_in_the_manual_are_valid():
    lines = [
        line for page in PAGES for block in blocks(page) if block.info == "sh" for line in block.content.split("\n")
    ]
    lines += code_spans("README.md") + code_spans("docs/tutorial.md")
    examples = [line for line in lines if line.startswith("harness ") and not line.endswith("\\")]
    assert set(map(command_of, examples)) >= {"run", "compare", "bisect"}
