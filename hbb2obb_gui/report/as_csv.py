"""The JSON's lists as rectangular tables: one of them, or all under one header."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice

from hbb2obb_gui.csv_text import csv_text
from hbb2obb_gui.report import records
from hbb2obb_gui.report.gathering import COUNTS, KINDS, Report
from hbb2obb_gui.report.records import Fields

_BOX = ("xc", "yc", "w", "h")
_DETECTED_BOX = tuple(f"detected_{name}" for name in _BOX)
_KIND_COUNTS = tuple(f"{kind.key}_findings" for kind in KINDS)
COLUMNS = {
    "summary": ("name", "value"),
    "images": ("image", "width", "height", *COUNTS, "detected", "checked", "undecided", *_KIND_COUNTS),
    "classes": ("class", "name", *COUNTS, "detectable", *_KIND_COUNTS),
    "findings": (
        *("image", "kind", "class", "name", *_BOX, "confidence", "priority", "decision"),
        *("detected_class", *_DETECTED_BOX, "weak", "note", "file", "fixed"),
    ),
    "confusion": ("class", "detected_class", "count"),
    "histograms": ("from", "to", "iou", "matched_confidence", "extra_confidence"),
    "changes": ("time", "image", "line", "action", "before", "after", "step", "description", "saved"),
    "problems": ("file", "line", "message"),
}
_LAST = (
    "fixed",
    "unlike_findings",
    "fit_findings",
)  # Under the one header, so that the columns of release 1.0.0 keep their places.
_ROWS_AT_ONCE = 1_000


def csv_pieces(report: Report, table: str | None = None) -> Iterator[str]:
    """With no `table`, the first column says which table each row is from."""
    joined = sorted(dict.fromkeys(chain(*COLUMNS.values())), key=_LAST.__contains__)
    columns = COLUMNS[table] if table else ("table", *joined)
    unlisted = _KIND_COUNTS[len(report.listed_kinds) :]
    columns = tuple(name for name in columns if name not in unlisted)
    yield csv_text([columns])
    for name in [table] if table else COLUMNS:
        rows = ([*map((record | {"table": name}).get, columns)] for record in _records(report, name))
        while text := csv_text(islice(rows, _ROWS_AT_ONCE)):
            yield text


def _records(report: Report, table: str) -> Iterable[Fields]:
    if table == "summary":
        figures = records.about(report) | report.totals | report.progress
        pairs = (*figures.items(), *(("warning", warning) for warning in report.warnings))
        return ({"name": name, "value": value} for name, value in pairs)
    return (_flat(record, report) for record in records.LISTS[table](report))


def _flat(record: Fields, report: Report) -> Fields:
    if "findings" in record:
        record.update(zip(_KIND_COUNTS, record["findings"].values(), strict=False))
    if record.get("box"):
        record.update(
            zip((*_BOX, *_DETECTED_BOX), record["box"] + (record["detected_box"] or []), strict=False)
        )
        record["name"] = report.dataset.names.by_id.get(record["class"])
    return record
