"""The rows and cells of a CSV file as spreadsheets save it. `csv` reads every row and quotes every cell."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.text import MEGABYTE, line_end

DELIMITERS = ",;\t|"
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_NO_FORMULA = re.compile(r"[-+=@]|[-+]?[0-9]+(?:[.,][0-9]+)?")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # The usual way to keep a spreadsheet from making 7 of 007.
RUINED = re.compile(r"[0-9](?:[.,][0-9]+)?E\+[0-9]+|#(?:NAME\?|VALUE!|REF!|NUM!|N/A)")
csv.field_size_limit(16 * MEGABYTE)  # A cell may hold a mask.


def is_formula(text: str) -> bool:
    """Whether a spreadsheet might run it."""
    return text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r"))


def as_cell(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run. `text_in` is its inverse."""
    return f"'{text}" if is_formula(text.lstrip("'")) and not _NO_FORMULA.fullmatch(text) else text


def text_in(cell: str) -> str:
    cell = cell.strip()
    if cell.startswith("'") and is_formula(cell.lstrip("'")):
        return cell[1:]
    return kept[1] if cell.startswith("=") and (kept := _KEPT_AS_TEXT.fullmatch(cell)) else cell


def rows_in(
    lines: Sequence[str], delimiter: str, file: str, first: int = 0
) -> Iterator[tuple[str, list[str]]]:
    """Each row's text and cells, from the line `first` on. A row may have several lines."""
    reader = csv.reader(islice(lines, first, None), delimiter=delimiter, skipinitialspace=True)
    start = first
    try:
        for cells in reader:
            end = first + reader.line_num
            text = lines[start]
            if end > start + 1:
                text = "".join(lines[start:end])
                # A quote that is never closed would swallow the rows that follow.
                next(csv.reader(lines[start:end], reader.dialect, strict=True))
            yield text, cells
            start = end
    except csv.Error:
        raise InputError(f"{file}, line {start + 1}: a quote is opened and not closed. Mend it.") from None


def cells_in(row: str, delimiter: str) -> list[str]:
    return next(csv.reader([row], delimiter=delimiter, skipinitialspace=True), [])


def with_cells(row: str, changes: Mapping[int, str], delimiter: str) -> str:
    """Other cells keep their text, and a changed one its quotes and the spaces before it."""
    end = line_end(row)
    pieces = iter(row.removesuffix(end).split(delimiter))
    texts = [delimiter.join(islice(pieces, cell.count(delimiter) + 1)) for cell in cells_in(row, delimiter)]
    for column, cell in changes.items():
        texts += [""] * (column + 1 - len(texts))
        old, new = texts[column].lstrip(" "), io.StringIO()
        if cell:
            dialect = csv.unix_dialect if old.startswith('"') else csv.excel  # The first quotes all.
            csv.writer(new, dialect, delimiter=delimiter, lineterminator="\r\n").writerow([cell])
        texts[column] = texts[column].removesuffix(old) + new.getvalue().removesuffix("\r\n")
    return delimiter.join(texts) + end
