"""The manual's links lead somewhere."""

import os
import re
from itertools import pairwise

import pytest
from pages import PAGES, ROOT, blocks, code_spans, spans


def links(page):
    """Each relative link, as a path from the root and an anchor."""
    for span in spans(page):
        address = span.attrs.get("href") or span.attrs.get("src")
        if address and "://" not in address:
            file, _, anchor = address.partition("#")
            yield os.path.normpath(os.path.join(os.path.dirname(page), file)) if file else page, anchor


def anchors(page):
    """As GitHub makes them."""
    titles = [title.content for opening, title in pairwise(blocks(page)) if opening.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_anchors_resolve(page):
    assert [file for file, _ in links(page) if not (ROOT / file).exists()] == []
    assert [(file, anchor) for file, anchor in links(page) if anchor and anchor not in anchors(file)] == []


@pytest.mark.parametrize("page", PAGES)
def test_the_source_files_that_a_page_names_exist(page):
    named = [code for code in code_spans(page) if re.fullmatch(r"(harness|reference_engine|ci|tests)/[\w./-]*", code)]
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links("README.md")}
