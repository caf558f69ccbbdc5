"""Rules of docs/architecture.md that neither the type checker nor the import contracts can see."""

import re

from tests.support import REPOSITORY

SOURCES = {path: path.read_text("utf-8") for path in (REPOSITORY / "hbb2obb_gui").rglob("*.py")}


def test_nothing_reaches_through_the_cursor_or_assigns_to_its_view():
    pattern = re.compile(r"\bcursor\._.*|(?<!self\.)\bcursor(?:\.\w+)+ [-+|]?= .*")
    assert [line for source in SOURCES.values() for line in pattern.findall(source)] == []
