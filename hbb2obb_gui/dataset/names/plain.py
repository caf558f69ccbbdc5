"""Names files of plain text: `classes.txt`, `names.txt` and `*.names`."""

import re
from itertools import pairwise
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.formats.yolo.grammar import RowKind, read_line
from hbb2obb_gui.dataset.text import excerpt, split_lines, usual_line_end

_NUMBERED = re.compile(r'(?:"(?=[0-9]+"))?([0-9]{1,9})"?(\s*[:=,;]\s*|[.)]?\s+)(\S.*)')
_COMMENT = re.compile(r"\s#(?:\s.*)?$")
_PADDING = " \t\r\n\xa0\ufeff\u200b\x1a"


class _Entry(NamedTuple):
    line: int
    name: str
    joint: str = ""  # What stands between the id and the name, in a file that numbers its lines.


class TextNames:
    def __init__(self, text: str, file: str) -> None:
        self._text, self._lines = text, split_lines(text)
        self._list_separator = ""
        self._entries = self._read(file)
        self.names = {class_id: entry.name for class_id, entry in self._entries.items()}
        self.doubts = self._doubts(file)

    def _read(self, file: str) -> dict[int, _Entry]:
        cells = {index: cell for index, line in enumerate(self._lines) if (cell := _cell(line))}
        for index, cell in cells.items():
            if read_line(cell).kind is RowKind.BOX:
                raise InputError(f"{file}, line {index + 1}: {excerpt(cell)} is a box, not a class name.")
        numbered = {index: found for index, cell in cells.items() if (found := _NUMBERED.fullmatch(cell))}
        ids = [int(found[1]) for found in numbered.values()]
        # "30 km/h" is a name. Numbers are ids where a colon or tab follows each, or they count from 0.
        marked = all(set(found[2]) & set(":=\t") for found in numbered.values()) and not any(
            found[3].isdigit() for found in numbered.values()
        )
        if ids and len(ids) == len(cells) and (marked or sorted(ids) == list(range(len(ids)))):
            entries: dict[int, _Entry] = {}
            for index, found in numbered.items():
                if int(found[1]) in entries:
                    raise InputError(f"{file}, line {index + 1}: class {found[1]} is named twice. Keep one.")
                entries[int(found[1])] = _Entry(index, _unquoted(found[3]), found[2])
            return entries
        if len(cells) == 1:
            ((index, cell),) = cells.items()
            if not cell.startswith('"') or cell.count('"') > 2:
                separator = re.search(r"[,;]\s*", cell)
                if separator:
                    self._list_separator = separator.group()
                    names = (_unquoted(name.strip()) for name in re.split("[,;]", cell.strip("[]")))
                    return {class_id: _Entry(index, name) for class_id, name in enumerate(names)}
        return {class_id: _Entry(index, _unquoted(cells[index])) for class_id, index in enumerate(cells)}

    def _doubts(self, file: str) -> list[str]:
        entries = list(self._entries.values())
        if not entries or entries[0].joint:
            return []
        numbers = [int(found[1]) for entry in entries if (found := _NUMBERED.fullmatch(entry.name))]
        counts_up = any(numbers == list(range(first, first + len(numbers))) for first in (0, 1))
        if counts_up and len(numbers) >= max(2, len(entries) - 1):
            return [
                f"{file} looks numbered, but each line is read as one name, the first being class 0. "
                "To give the ids, write lines such as 0: car, with no header."
            ]
        inner = range(entries[0].line, entries[-1].line)
        blank = [index for index in inner if not self._lines[index].strip(_PADDING)]
        if not blank or len(blank) == len(entries) - 1 > 1:  # Double spacing is no missing class.
            return []
        return [
            f"{file}, line {blank[0] + 1} is blank and is not counted as a class. "
            "If it stands for one, give it a name."
        ]

    def renamed(self, names: dict[int, str], sources: dict[int, int]) -> str:
        """`sources` gives, per new id, the old id whose comments it takes."""
        end = usual_line_end(self._text)
        lines = [line.rstrip("\r\n") for line in self._lines]
        entries = sorted(self._entries.values())
        first, last = (entries[0].line, entries[-1].line + 1) if entries else (len(lines), len(lines))
        joint = entries[0].joint if entries else ""
        if not joint or not set(joint) & set(":=\t"):
            names = without_gaps(names)
        above = {entry.line: before.line + 1 for before, entry in pairwise(entries)}
        body = []
        if self._list_separator and len(names) > 1 and not re.search("[,;]", "".join(names.values())):
            body.append(self._list_separator.join(names.values()))
            names = {}
        for class_id, name in sorted(names.items()):
            old = None if self._list_separator else self._entries.get(sources.get(class_id, -1))
            cell = f"{class_id}{joint}{quoted(name)}" if joint else quoted(name)
            if old is None:
                body.append(cell)
                continue
            body += lines[above.get(old.line, old.line) : old.line]
            same = old.name == name and (not joint or sources[class_id] == class_id)
            body.append(lines[old.line] if same else lines[old.line].replace(_cell(lines[old.line]), cell, 1))
        text = "".join(line + end for line in (*lines[:first], *body, *lines[last:]))
        return text.removesuffix(end) if self._text and not self._text.endswith(("\n", "\r")) else text


def without_gaps(names: dict[int, str]) -> dict[int, str]:
    """For files where a name's place is its id: an id without a name is called by its number."""
    return {class_id: names.get(class_id, str(class_id)) for class_id in range(max(names, default=-1) + 1)}


def _cell(line: str) -> str:
    """The line's content, without a comment or a spreadsheet's empty columns."""
    cell = line.strip(_PADDING)
    if cell.startswith("#"):
        return ""
    if cell.startswith('"') and cell.endswith('"'):
        return cell
    return _COMMENT.sub("", cell).rstrip(_PADDING + ",;")


def _unquoted(cell: str) -> str:
    if len(cell) > 2 and cell[0] == cell[-1] and cell[0] in "\"'":
        return cell[1:-1].replace(cell[0] * 2, cell[0])
    return cell


def quoted(name: str) -> str:
    is_plain = _unquoted(_cell(name)) == name and not re.search("[,;]", name)  # Alone, that is a list.
    is_plain = is_plain and not _NUMBERED.fullmatch(name)
    return name if is_plain else '"' + name.replace('"', '""') + '"'
