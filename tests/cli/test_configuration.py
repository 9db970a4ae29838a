"""pyproject.toml as people save and type it."""

import pytest

from harness import config
from harness.model.errors import UsageError

GOOD = '[tool.harness]\ntimeout = 7\n\n[tool.harness.builds.old]\nenv = { NAME = "é" }\n'


def load(folder, data):
    (folder / "pyproject.toml").write_bytes(data if isinstance(data, bytes) else data.encode())
    (folder / "below").mkdir()
    return config.load(str(folder / "below"))


@pytest.mark.parametrize(
    "text",
    [
        GOOD,
        "\ufeff" + GOOD.replace("\n", "\r\n"),
        GOOD.replace("[tool.harness]", '[ tool . "harness" ]'),
        '[project]\nname = "harness"\n[tool]\nother = 1\nharness.timeout = 7\nharness.builds.old.env.NAME = "é"',
    ],
)
def test_forms_that_mean_the_same(tmp_path, text):
    loaded = load(tmp_path, text)
    assert (loaded.timeout, loaded.builds["old"].env) == (7, {"NAME": "é"})


@pytest.mark.parametrize(
    ("data", "named"),
    [
        (GOOD.replace("timeout", "timeuot"), "'timeout'"),
        (GOOD.replace("env", "envs"), "'env'"),
        (GOOD.replace("builds", "build"), "'builds'"),
        (GOOD.replace("7", '"7s"'), "timeout"),
        (GOOD + "python = 3.10", "python"),
        (GOOD + "engine = 'module'", "engine"),
        (GOOD.encode("utf-16"), "UTF-8"),
        *[(GOOD.replace("tool.harness", to), "[tool.harness]") for to in ("harness", "tools.harness", "tool.harnass")],
    ],
)
def test_mistakes_are_named(tmp_path, data, named):
    with pytest.raises(UsageError) as caught:
        load(tmp_path, data)
    assert named in str(caught.value)


def test_other_tools_mistakes_are_not_ours(tmp_path):
    assert load(tmp_path, "[tool.other\n").builds == {}


def test_a_setting_that_the_locale_cannot_express_is_refused_only_for_its_build(project):
    project.write("pyproject.toml", GOOD)
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = project.run_source("", "--build", "old", env=ascii_locale)
    assert done.status == 2 and "tool.harness.builds.old" in done.err
    assert project.run_source("", env=ascii_locale).outcome == "passed"


@pytest.mark.parametrize("key", ["python", "git", "requires", "env.NAME"])
def test_a_null_character_is_refused(tmp_path, key):
    with pytest.raises(UsageError, match=r"builds\.old"):
        load(tmp_path, f'[tool.harness.builds.old]\n{key} = "a\\u0000"').build("old")
