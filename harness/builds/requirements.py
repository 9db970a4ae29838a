"""Requirements, as people type them."""

from __future__ import annotations

import os
import re

from ..model.errors import UsageError

_PLAIN = re.compile(r"[A-Za-z][\w.-]*(==\d+(\.\d+)*(\.post\d+)?)?")
_ARCHIVES = (".whl", ".tar.gz", ".zip")


def split(text: str, folder: str) -> tuple[str, ...]:
    """`a==1 b >= 2, <3 ./c.whl` is three requirements. Local paths come back absolute."""
    if os.sep in text and os.path.exists(os.path.join(folder, without_extras(text))):  # one path, perhaps with spaces
        words = [text]
    elif ";" in text:  # an environment marker has spaces of its own
        words = [text.strip()]
    else:
        text = re.sub(r" *\[[^\]]*\]| *\([^)]*\)", lambda found: found[0].replace(" ", ""), re.sub("['\"]", "", text))
        text = re.sub(r",\s*(?=[A-Za-z./]|$)(?![^\[]*\])", " ", text)
        text = re.sub(r"\s*([<>=!~]=+|[<>,])\s*", r"\1", text)
        words = [word.replace("\0", " @ ") for word in re.sub(r"\s+@\s+", "\0", text).split()]
    if not words:
        raise UsageError("A requirement is empty. Write it like loguru==0.5.0.")
    return tuple(_checked(word, folder) for word in words)


def without_extras(requirement: str) -> str:
    return re.sub(r"\[[^\]/]*\]$", "", requirement)


def name_of(requirement: str) -> str:
    return re.split(r"[^\w.-]", requirement)[0]


def local_path(requirement: str) -> str:
    """The file or folder that it names, if any."""
    if url := re.search(r"(?:^|@\s*)file://([^\s#]+)", requirement):
        from urllib.parse import unquote

        return unquote(url[1])
    return without_extras(requirement) if os.path.isabs(requirement) else ""


def _checked(word: str, folder: str) -> str:
    bare = without_extras(word)
    # Some of these are legal names, and would fetch a stranger's package.
    if word.startswith("-") or word.endswith(".txt"):
        raise UsageError(f"{word!r}: a build takes no installer options or requirements files. List the requirements.")
    if re.fullmatch(r"v?\d+(\.\d+)+\w*|[\w.-]+ ?@ ?v?\d[\w.]*", word):
        raise UsageError(f"{word!r} is not a requirement. Join the name and the version, like loguru==0.5.0.")
    if word.startswith((".", os.sep, "~")) or ("://" not in word and (os.sep in word or bare.endswith(_ARCHIVES))):
        path = os.path.normpath(os.path.join(folder, os.path.expanduser(bare)))
        if not os.path.exists(path):
            raise UsageError(f"The requirement {word!r} is a path, but {path} does not exist.")
        return path + word.removeprefix(bare)
    if not _PLAIN.fullmatch(word) and not re.match(r"[\w+]+://", word):
        from packaging.requirements import InvalidRequirement, Requirement

        try:
            Requirement(word)
        except InvalidRequirement:
            raise UsageError(f"{word!r} is not a requirement. Write it like loguru==0.5.0.") from None
    return word
