"""The manual's pages, as a Markdown parser reads them."""

from pathlib import Path

from markdown_it import MarkdownIt

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", *sorted(path.relative_to(ROOT).as_posix() for path in (ROOT / "docs").rglob("*.md"))]


def blocks(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def spans(page):
    """What is inside paragraphs, headings and cells: links, images, code and text."""
    return [span for block in blocks(page) for span in block.children or ()]


def code_spans(page):
    return [span.content for span in spans(page) if span.type == "code_inline"]
