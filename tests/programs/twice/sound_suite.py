"""None of these may give a finding. A test's name ends with what must become of it, if that matters."""

import os
import random
import shutil
import sqlite3
import types
import unittest
from unittest import mock

import pytest
import sound

ITEMS = [1, 2]
RECORD = types.SimpleNamespace()


def test_pure_nothing_shared():
    assert sound.double(2) == 4


def test_locked_searched():
    assert sound.cached(2) == 4


def test_a_patch_around_a_lock():
    with mock.patch("sound.double", return_value=0) as fake:
        assert sound.count()
        assert sound.double(1) == 0
        fake.assert_called_once()
    assert sound.double(1) == 2


@mock.patch("sound.double", lambda value: 0)
def test_a_patch_as_a_decorator():
    assert sound.count() and sound.double(1) == 0


def test_the_environment_set_aside(monkeypatch):
    monkeypatch.setenv("SOUND", "1")
    monkeypatch.delenv("SOUND")
    assert "SOUND" not in os.environ


def test_a_setting():
    sound.configure(True, "!")
    assert sound.say("a") == "A!"
    sound.configure(False, "")


def test_a_setting_in_a_block():
    assert sound.say("a") == "a"
    with sound.shouting():
        assert sound.say("a") == "A!"


def test_a_reset_set_aside():
    sound.clear()
    assert sound.cached(3) == 6
    sound.clear()


def test_two_calls_in_a_row_set_aside():
    assert sound.count() + 1 == sound.count()


def test_a_warning():
    with pytest.warns(DeprecationWarning) as caught:
        sound.deprecated()
    assert len(caught) == 1


def test_a_warning_by_a_call():
    pytest.warns(DeprecationWarning, sound.deprecated)  # noqa: RUF061


def test_a_fixed_file_set_aside():
    assert sound.round_trip("fixed.txt", "a") == "a"


def test_a_temporary_file_searched(tmp_path):
    assert sound.round_trip(tmp_path / "own.txt", "a") == "a"


def test_output_set_aside(capsys):
    print(sound.say("a"))
    assert capsys.readouterr().out == "a\n"


def test_the_data_of_the_module():
    assert sound.drain(ITEMS) == [1, 2]


@pytest.mark.parametrize(("items", "basket"), [([1, 2], sound.Basket())])
def test_parameters(items, basket):
    assert sound.drain(items) == [1, 2]
    assert basket.add(1) + 1 == basket.add(2)


def test_a_seed():
    random.seed(1)
    expected = random.random(), random.random()
    random.seed(1)
    assert sound.draw() == expected


@pytest.fixture
def basket():
    return sound.Basket()


def test_a_fixture_nothing_shared(basket, request):
    assert request.getfixturevalue("basket") is basket
    assert basket.add(1) == 1


def test_a_late_fixture_nothing_shared(request):
    assert request.getfixturevalue("basket").add(1) == 1


@pytest.fixture
def database():
    connection = sqlite3.connect(":memory:")
    yield connection
    connection.close()


def test_a_fixture_that_keeps_to_its_thread_searched(database):
    assert database.execute("select ?", [sound.cached(4)]).fetchone() == (8,)


class Baskets(unittest.TestCase):
    def setUp(self):
        self.basket = sound.Basket()

    def test_an_instance_nothing_shared(self):
        self.assertEqual(self.basket.add(1), 1)


@pytest.mark.thread_unsafe
def test_marked_set_aside():
    assert sound.cached(5) == 10


@pytest.mark.skip
def test_skipped_set_aside():
    pass


@pytest.fixture(scope="session")
def claim():
    """Two copies of it cannot live side by side."""
    with open("claim", "x"):
        yield
    os.remove("claim")


def test_a_fixture_of_the_session_searched(claim):
    assert sound.cached(6) == 12


def test_that_fixture_again(claim):
    assert os.path.exists("claim")


@pytest.fixture
def other_settings():
    shutil.copy("settings.txt", "settings.bak")
    with open("settings.txt", "w") as file:
        file.write("the test's")
    yield
    os.replace("settings.bak", "settings.txt")


def test_a_backup_set_aside(other_settings):
    assert sound.cached(7) == 14


@pytest.fixture
def outbox(monkeypatch):
    monkeypatch.setattr(sound, "outbox", [])


def test_what_a_fixture_has_put_in_set_aside(outbox):
    assert sound.send("a")


def test_an_object_of_the_module_set_aside():
    assert sound.stamp(RECORD) == "set"


class Lists(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.items = [1, 2]

    def test_the_data_of_the_class_set_aside(self):
        self.assertEqual(sound.drain(self.items), [1, 2])


def test_a_call_that_does_not_wait():
    assert sound.try_to_count()


@pytest.fixture
def till():
    return sound.Till()


def test_a_first_use_in_a_fixture_set_aside(till):
    assert till


def test_a_setting_whose_reset_makes_a_new_list():
    speller = sound.Speller.get()
    assert not speller.knows("brew")
    speller.learn("brew")
    assert speller.knows("brew")
    speller.reset()
