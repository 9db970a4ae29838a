"""Requirements as people type them."""

import pytest

from harness.builds import requirements
from harness.model.errors import UsageError


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a==1 b", ["a==1", "b"]),
        ("a == 1,b==2,", ["a==1", "b==2"]),
        ("a >= 1, < 2, b", ["a>=1,<2", "b"]),
        ("a[x, y]==1, b [z]", ["a[x,y]==1", "b[z]"]),
        ("a (>= 1) 'b<2'", ["a(>=1)", "b<2"]),
        ("a==1.* 3to2", ["a==1.*", "3to2"]),
        ("a; python_version < '3.9'", ["a; python_version < '3.9'"]),
        ("a @ git+https://example.org/a@v1 b", ["a @ git+https://example.org/a@v1", "b"]),
        (".[test] a-1.tar.gz", ["HERE[test]", "HERE/a-1.tar.gz"]),
        ("./my lib", ["HERE/my lib"]),
    ],
)
def test_splitting(tmp_path, text, expected):
    (tmp_path / "a-1.tar.gz").touch()
    (tmp_path / "my lib").mkdir()
    assert list(requirements.split(text, str(tmp_path))) == [one.replace("HERE", str(tmp_path)) for one in expected]


@pytest.mark.parametrize("text", ["a=1", "a 0.5.0", "a@0.5.0", "a==", "-r r.txt", "requirements.txt", "./absent", ","])
def test_mistakes_install_nothing(tmp_path, text):
    with pytest.raises(UsageError):
        requirements.split(text, str(tmp_path))
