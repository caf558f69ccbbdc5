"""Rules of docs/architecture.md that neither the type checker nor the import contracts can see."""

import re

from hbb2obb_gui.dataset.formats.registry import FORMATS
from hbb2obb_gui.findings.kinds import finding_kinds
from tests.support import REPOSITORY

SOURCES = {path: path.read_text("utf-8") for path in (REPOSITORY / "hbb2obb_gui").rglob("*.py")}


def test_nothing_reaches_through_the_cursor_or_assigns_to_its_view():
    pattern = re.compile(r"\bcursor\._.*|(?<!self\.)\bcursor(?:\.\w+)+ [-+|]?= .*")
    assert [line for source in SOURCES.values() for line in pattern.findall(source)] == []


def test_only_the_table_of_kinds_says_what_a_kind_is():
    """The checks are excepted, since they make the findings of each kind."""
    allowed = ("findings/kinds.py", "findings/checks.py", "findings/tracks/checks.py")
    keys = [kind.key for kind in finding_kinds()]
    by_row = rf"findings\.kinds import (?:\([^)]*|.*)\b(?:{'|'.join(keys).upper()})\b"
    by_key = rf"""(?:kind|key)\b\S* (?:[=!]=|(?:not )?in) \(?["'](?:{"|".join(keys)})["']"""
    asking = [
        path.name
        for path, source in SOURCES.items()
        if not path.as_posix().endswith(allowed) and re.search(f"{by_row}|{by_key}", source)
    ]
    assert asking == []


def test_only_the_formats_know_which_format_a_file_has():
    """Others may use YOLO's rows, in which new labels and detections are written, but compare with none."""
    own_modules = r"formats\.(?:coco|voc|labelme|cvat|label_studio|rows)\b"
    keys = "|".join(each.key for each in FORMATS)
    by_key = rf"""(?:[=!]=|\bin) \(?["'](?:{keys})["']"""
    by_identity = r"(?:[=!]=|format (?:is|is not|in)) \(?YOLO\b|isinstance\([^)]*(?:Yolo|Named)Labels"
    asking = [
        path.name
        for path, source in SOURCES.items()
        if "dataset/formats/" not in path.as_posix()
        and re.search(f"{own_modules}|{by_key}|{by_identity}", source)
    ]
    assert asking == []
