"""Each test is named after the function that it must show to be racy."""

import unittest

import pytest
import racy


@pytest.mark.parametrize("word", ["one", "two"])
def test_look_up(word, monkeypatch):
    monkeypatch.setenv("OWN_PATCH", word)  # It must not hide the library's race.
    assert racy.look_up(word)


class Printing(unittest.TestCase):
    def test_show(self):
        for digits, expected in [(1, "0.5"), (3, "0.500")]:
            with self.subTest(digits=digits):
                self.assertEqual(racy.printer.show(0.5, digits), expected)


class TestPad:
    """Only two different tests can show it."""

    def test_narrow(self):
        assert racy.printer.pad("a", 2) == " a"

    def test_pad(self):
        assert racy.printer.pad("a", 3) == "  a"


@pytest.fixture
def warmed():
    return racy.load("plugin")


def test_a_fixture_does_not_warm_the_next_test(warmed):
    assert warmed("a") == "A"


def test_load():
    assert racy.load("plugin")("a") == "A"


def test_parse():
    assert racy.grammar().parse("a b") == ["a", "b"]


def test_lenient_mode():
    assert racy.lenient_mode() == "lenient"


def test_transfer():
    assert racy.transfer(True) and racy.transfer(False)


def test_connection():
    assert racy.connection() == "open"
