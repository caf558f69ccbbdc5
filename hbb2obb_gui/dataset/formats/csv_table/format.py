"""Which files are tables of boxes, and which of those are labels."""

import contextlib
from collections.abc import Set
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.base import ANNOTATION_FOLDERS, Context
from hbb2obb_gui.dataset.formats.csv_table.cells import cells_in
from hbb2obb_gui.dataset.formats.csv_table.file import CsvFile
from hbb2obb_gui.dataset.formats.csv_table.header import Header, header_in, starts_with_image
from hbb2obb_gui.dataset.formats.records import RecordLabels, are_ids
from hbb2obb_gui.dataset.formats.shared import SharedFormat
from hbb2obb_gui.dataset.text import MEGABYTE, head_and_tail, split_lines


class CsvTable(SharedFormat):
    key = "csv_table"
    title = "CSV"
    suffixes = (".csv", ".tsv")
    folders = (*ANNOTATION_FOLDERS, "labels", "data")
    max_bytes = 512 * MEGABYTE
    labels = RecordLabels
    object_noun = "row"

    def recognises(self, path: Path, *, or_empty: bool = False) -> bool:
        """Also a table without headings whose columns have to be stated."""
        lines = _lines_of(path) if self.has_suffix(path.name) else []
        return bool(_header_of(lines)) or starts_with_image(lines)

    def holds_labels(self, path: Path) -> bool:
        """Not a detector's results, nor a form to be filled in, such as a competition's test set."""
        lines = _lines_of(path) if self.has_suffix(path.name) else []
        header = _header_of(lines)
        if not header or header.has_varying_scores() or "submission" in path.name.lower():
            return False
        rows = (header.padded(cells_in(line, header.delimiter)) for line in lines[header.first_line :])
        return any(map(header.is_labelled, rows)) or not (header.sample and header.is_written)

    def names_of_ids(self, found: Set[str], names: dict[int, str], file: Path) -> dict[int, str] | None:
        """Digits are names where a names file lists them."""
        return names if are_ids(found) and not found <= set(names.values()) else None

    def open(self, content: bytes, context: Context) -> CsvFile:
        return CsvFile(self, content, context)


def _lines_of(path: Path) -> list[str]:
    return split_lines(head_and_tail(path).decode(errors="replace"))


def _header_of(lines: list[str]) -> Header | None:
    with contextlib.suppress(InputError):
        return header_in(lines, "")
    return None
