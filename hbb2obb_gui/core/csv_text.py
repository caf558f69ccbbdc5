"""CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections.abc import Iterable

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def safe_cell(value: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading quote. Numbers stay numbers."""
    if isinstance(value, str) and (
        value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))
    ):
        return "'" + value
    return value


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV, each ended by a line feed. None is an empty cell."""
    lines = []
    for row in rows:
        line = io.StringIO()
        csv.writer(line).writerow(map(safe_cell, row))  # Only its default CRLF makes it quote a lone CR.
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines)
