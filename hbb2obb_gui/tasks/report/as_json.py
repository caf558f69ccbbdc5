"""The public form: one record a line, so that it streams, and reads well in a diff."""

import json
from collections.abc import Iterator

from hbb2obb_gui.core.messages import (
    with_flags,
)
from hbb2obb_gui.tasks.report import records
from hbb2obb_gui.tasks.report.gathering import Report

SCHEMA = 1


def json_pieces(report: Report) -> Iterator[str]:
    encode = json.JSONEncoder(allow_nan=False, check_circular=False).encode
    head = {
        "schema": SCHEMA,
        "about": records.about(report),
        "totals": report.totals,
        "progress": report.progress,
        "warnings": list(map(with_flags, report.warnings)),
        **records.team_figures(report),
    }
    yield "{" + ",\n ".join(f'"{name}": {encode(value)}' for name, value in head.items())
    for name, listing in records.LISTS.items():
        yield f',\n "{name}": ['
        for number, record in enumerate(listing(report)):
            yield f"{',' * bool(number)}\n  {encode(record)}"
        yield "]"
    yield "}\n"
