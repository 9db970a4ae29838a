"""Packages come from where the user's settings say."""

import os

import pytest
from workshop import BUGGY, offline_workshop  # noqa: F401  (the `shop` fixture)


@pytest.mark.parametrize(
    ("variables", "files"),
    [
        ({"PIP_INDEX_URL": "{url}"}, {}),
        ({"UV_DEFAULT_INDEX": "{url}", "PIP_INDEX_URL": "{url}/absent"}, {}),
        ({"PIP_CONFIG_FILE": "pip.conf"}, {"pip.conf": "[global]\nindex_url = {url}\n"}),
        ({"PIP_CONFIG_FILE": "pip.conf"}, {"pip.conf": "[install]\nno-index = yes\nfind-links =\n absent\n {wheels}"}),
        ({}, {"uv.toml": '[[index]]\nurl = "{url}"\ndefault = true\n'}),
        ({}, {"pyproject.toml": '[tool.uv]\nno-index = true\nfind-links = ["{wheels}"]\n'}),
    ],
)
def test_the_index_is_the_users(shop, monkeypatch, variables, files):
    wheel = shop.release("1")
    shop.write("simple/lib/index.html", f'<a href="{wheel.as_uri()}">{wheel.name}</a>')
    monkeypatch.delenv("PIP_FIND_LINKS")
    monkeypatch.delenv("PIP_NO_INDEX")
    places = {"url": (shop.folder / "simple").as_uri(), "wheels": shop.wheels}
    for name, text in files.items():
        shop.write(name, text.format(**places))
    variables = {"UV_OFFLINE": "1", **{name: value.format(**places) for name, value in variables.items()}}
    if "pip.conf" in files:  # the system's own file is read too
        variables["PIP_EXTRA_INDEX_URL"] = os.path.join(shop.outside, "absent")
    assert shop.run("pip:lib==1", env=variables).outcome == "passed"


def test_an_override_cannot_make_both_sides_the_same(shop):
    shop.release("1", BUGGY)
    shop.release("2")
    shop.write("pyproject.toml", '[tool.uv]\noverride-dependencies = ["lib==2"]\n')
    assert shop.compare("pip:lib==1", "pip:lib==2").verdicts == ["fixed"]
