"""The JSON's lists as rectangular tables: one of them, or all under one header."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from hbb2obb_gui.core.messages import (
    with_flags,
)
from hbb2obb_gui.tasks.report import records
from hbb2obb_gui.tasks.report.gathering import COUNTS, Report
from hbb2obb_gui.tasks.report.records import Fields
from hbb2obb_gui.tasks.report.rendering import csv_text
from hbb2obb_gui.tasks.team.work import ACTIONS

_BOX = ("xc", "yc", "w", "h")
_DETECTED_BOX = tuple(f"detected_{name}" for name in _BOX)
_OLD_BOX = tuple(f"old_{name}" for name in _BOX)
_BY_KIND = "findings by kind"  # Stands for a column for each kind that the report lists.
COLUMNS = {
    "summary": ("name", "value"),
    "images": (
        *("image", "width", "height", *COUNTS),
        *("detected", "checked", "undecided", _BY_KIND, "left_out"),
    ),
    "classes": ("class", "name", *COUNTS, "detectable", _BY_KIND),
    "findings": (
        *("image", "kind", "class", "name", *_BOX, "confidence", "priority", "decision"),
        *("detected_class", *_DETECTED_BOX, "weak", "note", "file", "fixed"),
    ),
    "confusion": ("class", "detected_class", "count"),
    "histograms": ("from", "to", "iou", "matched_confidence", "extra_confidence"),
    "changes": (
        *("time", "image", "line", "action", "before", "after"),
        *("step", "description", "saved", "annotator"),
    ),
    "problems": ("file", "line", "message"),
    "flags": ("image", "class", *_BOX, "annotator", "note"),
    "annotators": ("name", "decisions", *ACTIONS),
    "fixes": ("image", "action", "annotator", "class", *_BOX, "old_class", *_OLD_BOX),
}
_ROWS_AT_ONCE = 1_000


def csv_pieces(report: Report, table: str | None = None) -> Iterator[str]:
    """With no `table`, the first column says which table each row is from."""
    columns = list(COLUMNS[table] if table else ("table", *dict.fromkeys(chain(*COLUMNS.values()))))
    if _BY_KIND in columns:
        at = columns.index(_BY_KIND)
        columns[at : at + 1] = [f"{kind.key}_findings" for kind in report.listed_kinds]
    yield csv_text([columns])
    for name in [table] if table else COLUMNS:
        rows = ([*map((record | {"table": name}).get, columns)] for record in _records(report, name))
        while text := csv_text(islice(rows, _ROWS_AT_ONCE)):
            yield text


def _records(report: Report, table: str) -> Iterable[Fields]:
    if table == "summary":
        figures = records.about(report) | report.totals | report.progress
        figures |= {
            f"{part}_{name}": value
            for part, each in records.team_figures(report).items()
            for name, value in (each or {}).items()
            if not isinstance(value, list)
        }
        pairs = (*figures.items(), *(("warning", with_flags(warning)) for warning in report.warnings))
        return ({"name": name, "value": value} for name, value in pairs)
    return (_flat(record, report) for record in records.LISTS[table](report))


def _flat(record: Fields, report: Report) -> Fields:
    record |= {f"{kind}_findings": count for kind, count in record.get("findings", {}).items()}
    for key, columns in (("box", _BOX), ("detected_box", _DETECTED_BOX), ("old_box", _OLD_BOX)):
        record.update(zip(columns, record.get(key) or (), strict=False))
    if record.get("box"):
        record["name"] = report.dataset.names.by_id.get(record["class"])
    if "annotators" in record:
        record["annotator"] = ", ".join(record["annotators"])
    return record
