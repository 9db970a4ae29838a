"""The user's uv settings apply, except those that are meant for their own environment."""

import subprocess

import pytest
import uv
from test_git_builds import listing
from workshop import BUGGY, FIXED, offline_workshop  # noqa: F401  (the `shop` fixture)

OTHERS = 'output-file = "requirements.txt"\ntarget = "elsewhere"\nrequire-hashes = true\nresolution = "highest"\n'


@pytest.mark.parametrize("place", ["pyproject.toml", "home/uv/uv.toml"])
def test_a_bisection_writes_to_no_file_of_the_users(shop, place):
    for version, source in {"1": BUGGY, "2": FIXED, "3": FIXED}.items():
        shop.release(version, source)
    shop.write(place, f"[{'tool.uv.' * (place == 'pyproject.toml')}pip]\n{OTHERS}")
    shop.write("requirements.txt", "lib==3\n")
    before = listing(shop.folder)
    env = {"XDG_CONFIG_HOME": str(shop.folder / "home"), "UV_OVERRIDE": "requirements.txt", "UV_REQUIRE_HASHES": "1"}
    assert shop.bisect("pip:lib==1", "pip:lib==3", env=env).report["bisection"]["first"] == "pip:lib==2"
    assert listing(shop.folder) == before


INDEX = '[[index]]\nname = "ours"\ndefault = true\nformat = "flat"\nurl = "{}"\n'


@pytest.mark.parametrize(
    "files",
    [
        {"uv.toml": '[pip]\nno-index = true\nfind-links = ["wheels"]'},
        {"home/uv/uv.toml": 'find-links = ["../../wheels"]', "uv.toml": 'no-index = true\nfind-links = ["home"]'},
        {"home/uv/uv.toml": INDEX.format("absent"), "uv.toml": INDEX.format("wheels")},
        {
            "pyproject.toml": '[tool.uv]\nno-index = true\nfind-links = ["wheels"]\nworkspace.members = ["pa*"]',
            "part/pyproject.toml": "[tool.uv]\npackage = true",
        },
    ],
    ids=["above", "joined", "hidden", "workspace"],
)
def test_index_settings_are_found_and_merged_as_uv_does(shop, monkeypatch, files):
    shop.release("1")
    (shop.folder / "wheels").symlink_to(shop.wheels)
    monkeypatch.delenv("PIP_FIND_LINKS")
    monkeypatch.delenv("PIP_NO_INDEX")
    for name, text in {**files, "part/check.py": "import lib"}.items():
        shop.write(name, text)
    shop.project.folder = shop.folder / "part"
    env = {"XDG_CONFIG_HOME": str(shop.folder / "home"), "UV_OFFLINE": "1"}
    assert shop.run("pip:lib==1", env=env).outcome == "passed"


@pytest.mark.parametrize(
    ("file", "env"),
    [('tls-ca-store = "nonsense"', {}), ("", {"UV_TLS_CA_STORE": "nonsense"})],
    ids=["file", "variable"],
)
def test_a_setting_that_no_list_names_reaches_uv(shop, file, env):
    if "--tls-ca-store" not in subprocess.check_output([uv.find_uv_bin(), "help", "venv"], text=True):
        pytest.skip("this uv has no tls-ca-store")
    shop.release("1")
    shop.write("uv.toml", file)
    assert "nonsense" in shop.run("pip:lib==1", env=env).result["message"]


def test_settings_that_uv_takes_only_from_a_project_do_no_harm(shop):
    shop.release("1")
    settings = 'from-the-future = 1\npip.likewise = 2\nminimum-libc-version = { glibc = "2.17" }\npackage = true\n'
    shop.write("pyproject.toml", f"[tool.uv]\n{settings}")
    assert shop.run("pip:lib==1").outcome == "passed"
