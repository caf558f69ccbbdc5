"""The JSON's lists as rectangular tables: one of them, or all under one header."""

from collections.abc import Iterator
from itertools import chain, islice

from hbb2obb_gui.tasks.report.gathering import Report
from hbb2obb_gui.tasks.report.records import LISTS, Fields, summary
from hbb2obb_gui.tasks.report.rendering import csv_text

TABLES = ("summary", *LISTS)
_BOX_COLUMNS = {
    f"{prefix}box": [f"{prefix}{name}" for name in ("xc", "yc", "w", "h")]
    for prefix in ("", "detected_", "old_")
}
_ROWS_AT_ONCE = 1_000


def csv_pieces(report: Report, table: str | None = None) -> Iterator[str]:
    """With no `table`, the first column says which table each row is from."""
    tables = [table] if table else TABLES
    columns = list(dict.fromkeys(chain(*(_columns(report, each) for each in tables))))
    if not table:
        columns.insert(0, "table")
    yield csv_text([columns])
    for name in tables:
        records = _figures(report) if name == "summary" else _flat_records(report, name)
        rows = (map((record | {"table": name}).get, columns) for record in records)
        while text := csv_text(islice(rows, _ROWS_AT_ONCE)):
            yield text


def _columns(report: Report, table: str) -> list[str]:
    if table == "summary":
        return ["name", "value"]
    by_kind = [f"{kind.key}_findings" for kind in report.listed_kinds]
    replaced = _BOX_COLUMNS | {"findings": by_kind, "annotators": ["annotator"]}
    if table == "findings":
        replaced["class"] = ["class", "name"]
    return [column for field in LISTS[table].fields for column in replaced.get(field, [field])]


def _flat_records(report: Report, table: str) -> Iterator[Fields]:
    for record in LISTS[table].records(report):
        record |= {f"{kind}_findings": count for kind, count in record.get("findings", {}).items()}
        for field, columns in _BOX_COLUMNS.items():
            record.update(zip(columns, record.get(field) or (), strict=False))
        if record.get("box"):
            record["name"] = report.dataset.names.by_id.get(record["class"])
        if "annotators" in record:
            record["annotator"] = ", ".join(record["annotators"])
        yield record


def _figures(report: Report) -> Iterator[Fields]:
    parts = summary(report)
    for part in ("about", "totals", "progress", "work", "agreement", "audit"):
        prefix = f"{part}_" if part in ("work", "agreement", "audit") else ""
        for name, value in (parts[part] or {}).items():
            if not isinstance(value, list):
                yield {"name": prefix + name, "value": value}
    for warning in parts["warnings"]:
        yield {"name": "warning", "value": warning}
