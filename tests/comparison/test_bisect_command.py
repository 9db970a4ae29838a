"""Which release or commit fixed it, or broke it."""

import json
import random
from pathlib import Path

import jsonschema
import pytest
from workshop import BUGGY, FIXED, offline_workshop  # noqa: F401  (the `shop` fixture)

from harness.comparison import bisection


@pytest.mark.parametrize("change", ["fixed", "broke"])
def test_releases(shop, change):
    before, after = (BUGGY, FIXED) if change == "fixed" else (FIXED, BUGGY)
    for version, source in {"1.0": before, "1.2": before, "1.2.post1": after, "2.0rc1": after, "2.0": after}.items():
        shop.release(version, source)
    shop.release("1.1", metadata="Requires-Dist: absent\n")
    shop.release("1.0.1", before)
    done = shop.bisect(*["pip:lib==1.0", "pip:lib==2.0"][:: 1 if change == "fixed" else -1])
    found = done.report["bisection"]
    assert (done.status, found["change"], found["first"]) == (0, change, "pip:lib==1.2.post1")
    assert found["skipped"] == ["pip:lib==1.1"]
    jsonschema.validate(done.report, json.loads((Path(__file__).parents[2] / "reports/schema.json").read_text()))


def test_cached_ends_without_an_index_name_no_release(shop):
    wheels = [shop.release("1", BUGGY), shop.release("2"), shop.release("3")]
    assert shop.compare("pip:lib==1", "pip:lib==3").verdicts == ["fixed"]
    for wheel in wheels:
        wheel.unlink()
    assert shop.bisect("pip:lib==1", "pip:lib==3").status == 3


@pytest.mark.parametrize("change", ["fixed", "broke"])
def test_a_commit_on_a_merged_branch(shop, change):
    before, after = (BUGGY, FIXED) if change == "fixed" else (FIXED, BUGGY)
    shop.repository()
    start = shop.commit({"lib.py": before})
    shop.git("checkout", "-q", "-b", "side")
    answer = shop.commit({"lib.py": after})
    shop.commit()
    shop.git("checkout", "-q", "main")
    shop.commit({"other": ""})
    shop.git("merge", "-q", "--no-edit", "side")
    found = shop.bisect(*[f"git:{start}", "git:HEAD"][:: 1 if change == "fixed" else -1]).report["bisection"]
    assert (found["change"], found["first"]) == (change, f"git:{answer[:12]}")


def test_an_answer_hidden_by_an_unbuildable_commit(shop):
    shop.repository()
    shop.commit({"lib.py": BUGGY})
    hidden = [shop.commit({"before_build.py": "1 / 0"}), shop.commit({"before_build.py": "", "lib.py": FIXED})]
    done, names = shop.bisect("git:HEAD~2", "git:HEAD"), [f"git:{commit[:12]}" for commit in hidden]
    found = done.report["bisection"]
    assert (done.status, found["first"], found["candidates"], found["skipped"]) == (1, None, names, names[:1])


def test_a_release_that_fails_in_another_way_is_stepped_over(shop):
    for version, source in {"1": BUGGY, "2": FIXED, "3": "", "4": FIXED, "5": FIXED}.items():
        shop.release(version, source)
    found = shop.bisect("pip:lib==1", "pip:lib==5").report["bisection"]
    assert (found["first"], found["skipped"]) == ("pip:lib==2", ["pip:lib==3"])


def test_ends_that_do_not_differ_name_nothing(shop):
    shop.release("1")
    shop.release("2")
    done = shop.bisect("pip:lib==1", "pip:lib==2")
    assert (done.status, done.verdicts, done.report["bisection"]) == (1, ["not_reproduced"], None)


@pytest.mark.parametrize("fixed", ["git:main", "git:.", "git:side", "pip:lib==1"])
def test_ends_with_no_line_between_them_are_wrong_usage(shop, fixed):
    shop.repository()
    shop.commit()
    shop.git("checkout", "-q", "-b", "side")
    shop.commit({"side": ""})
    shop.git("checkout", "-q", "main")
    shop.commit()
    assert (shop.bisect("git:HEAD", fixed).status, shop.environments()) == (2, [])


def check_search(choose):
    size = choose.randint(1, 40)
    parents = [choose.sample(range(point), min(point, choose.randint(0, 2))) for point in range(size)]
    parents.append(sorted(set(range(size)).difference(*parents)))
    answer = choose.randint(0, size)
    changed = {answer}
    for point, own in enumerate(parents):
        if changed.intersection(own):
            changed.add(point)
    broken, tried = set(choose.sample(range(size), choose.choice([0, size // 3]))), []

    def is_changed(point):
        tried.append(point)
        return None if point in broken else point in changed

    found = bisection.search(parents, is_changed)
    assert answer in found and len(set(found) - broken) <= 1
    assert len(tried) == len(set(tried))


def test_the_search_keeps_the_answer_in_any_history():
    for seed in range(500):
        check_search(random.Random(seed))


@pytest.mark.parametrize("answer", [0, 1, 100, 255])
def test_a_straight_history_is_halved(answer):
    tried = []
    parents = [[point - 1] if point else [] for point in range(256)]
    assert bisection.search(parents, lambda point: tried.append(point) or point >= answer) == [answer]
    assert len(tried) == 8


@pytest.mark.parametrize(
    ("buggy", "fixed", "first"),
    [
        ("1.0+cpu 1.1+cpu 1.2 1.2+gpu", "1.1+gpu 1.1.1+gpu 1.2+cpu 2.0+cpu", "1.2+cpu"),
        ("1.0+build.1 1.0+build.2", "1.0+build.3 1.0+build.10", "1.0+build.3"),
        ("1.0 1.1+cpu", "1.2+cpu 2.0", "1.2+cpu"),
    ],
)
def test_local_versions_are_bisected(shop, buggy, fixed, first):
    for versions, source in ((buggy, BUGGY), (fixed, FIXED)):
        for version in versions.split():
            shop.release(version, source)
    done = shop.bisect(f"pip:lib=={buggy.split()[0]}", f"pip:lib=={fixed.split()[-1]}")
    assert done.report["bisection"]["first"] == f"pip:lib=={first}"
