"""Of the user's uv settings, only those about indexes apply."""

import pytest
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
