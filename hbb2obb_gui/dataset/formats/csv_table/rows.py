"""Between the text of a table's row and its `Record`. A new row follows what the table's others show."""

import contextlib
import copy
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePath
from typing import Self

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.formats.annotation import MARKS, track_in
from hbb2obb_gui.dataset.formats.base import ImageEntry
from hbb2obb_gui.dataset.formats.csv_table.cells import as_cell, cells_in, rows_in, text_in, with_cells
from hbb2obb_gui.dataset.formats.csv_table.header import NUMBER, TARGET, Header
from hbb2obb_gui.dataset.formats.numbers import number, spelt, stated_size
from hbb2obb_gui.dataset.formats.records import (
    FOLDER,
    HEIGHT,
    ID,
    NO_CLASSES,
    ONLY_CLASS,
    SCORE,
    SPLIT,
    WIDTH,
    Record,
    are_ids,
    companions_of,
    measures,
)
from hbb2obb_gui.dataset.labels.classes import class_name
from hbb2obb_gui.dataset.text import MAX_LABEL_BYTES, decode, path_parts, read_bytes, split_lines

_FRACTION = re.compile(r"\s*-?[0-9.,\s]*(?P<mark>[.,])[0-9]+(?:[eE][-+]?[0-9]+)?\s*")
_THOUSANDS = re.compile(r"\s*[1-9][0-9]{0,2}[.,][0-9]{3}\s*")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}(?:(?=\s)|(?=,.*\.|\..*,))(?P<gap>[\s.,])[0-9]{3}(?:[.,][0-9]+)?")
_NAMES_FILES = ("*class-descriptions*.csv", "../*class-descriptions*.csv", "../metadata/classes.csv")


class RowForm:
    """It must `note` every row of the table, and then `learn` from some."""

    def __init__(self, header: Header, end: str, rows: Sequence[str]) -> None:
        self._header, self._end, self._rows = header, end, rows
        self._classes: dict[str, dict[int, str]] = {}  # By the cell of each that has boxes: its companions.
        self._boxless: dict[str, str] = {}  # By the cell of its class, a row without a box.
        self._example = ""  # The first row with a box.
        self._mark = ""  # The decimal one, once a number has shown it.
        self.first_images: set[str] = set()  # They have each class between them.
        self._shown: dict[str, str] = {}
        self._of_image = {WIDTH, HEIGHT, SPLIT, FOLDER} & header.others.keys()
        self._usual = {SCORE: "1"}
        self._last_id: float | None = None  # Found when it is first needed.

    def note(self, text: str, cells: Sequence[str]) -> None:
        header = self._header
        name = ONLY_CLASS if header.name is None else cells[header.name]
        if not header.has_box(cells):
            self._boxless.setdefault(name, text)
        elif name not in self._classes:
            self._classes[name] = {at: cells[at] for at in header.companions}
            self._example = self._example or text
            self.first_images.add(text_in(cells[header.image]))
        if not self._mark and len(header.box) > 1:
            self._mark = self._mark_in(cells)

    def learn(self, images: Iterable[Iterable[str]], path: Path | None) -> None:
        """From some images' rows: which columns describe an image, and which have a usual value."""
        groups = [list(map(self.cells, rows)) for rows in images]
        has_images_of_many_rows = any(len(group) > 1 for group in groups)
        for key, at in self._header.others.items():
            values = [{cells[at] for cells in group} for group in groups]
            seen = set[str]().union(*values)
            if key in MARKS or re.match("[iI]s[A-Z_]", key):
                self._usual[key] = next((each for each in ("False", "FALSE", "false") if each in seen), "0")
            elif key != TARGET and any(seen) and not track_in({key: 0})[0]:
                is_constant = len(seen) == 1 and sum(map(len, groups)) > 1
                if is_constant or "-1" in seen:  # That stands for "unknown", as in Open Images.
                    self._usual[key] = seen.pop() if is_constant else "-1"
                is_telling = is_constant or has_images_of_many_rows or key.lower() == "source"
                if is_telling and key != SCORE and all(len(each) == 1 for each in values):
                    self._of_image.add(key)
        self._shown = _display_names(self._classes, path) if path else {}
        ids = {cell: cell.removesuffix(".0") for cell in self._classes}
        if are_ids(ids.values()):  # pandas writes 1.0 in a column that has an empty cell.
            self._shown = {cell: name for cell, name in ids.items() if name != cell}

    def beside(self, others: Iterable[Self]) -> Self:
        """A copy to write with. It knows the classes of the other splits' tables too."""
        new = copy.copy(self)
        new._classes = dict(self._classes)
        for other in others:
            if other._header.headings == self._header.headings:
                new._classes, new._shown = other._classes | new._classes, other._shown | new._shown
                new._boxless = other._boxless | new._boxless
        return new

    def renamed(self, names: Mapping[str, str | None]) -> Self:
        """A class keeps its id under its new name."""
        new = copy.copy(self)
        pairs = ((names.get(self._name_in(cell)), each) for cell, each in self._classes.items())
        new._classes = {as_cell(name): each for name, each in pairs if name} | self._classes
        return new

    def class_names(self) -> list[str]:
        names = map(self._name_in, self._classes)
        return [ONLY_CLASS] if self._header.name is None else sorted(set(filter(None, names)))

    def with_display_name(self, text: str) -> str:
        column = self._header.name
        if column is None or not (name := self._shown.get(self.cells(text)[column])):
            return text
        return with_cells(text, {column: as_cell(name)}, self._header.delimiter)

    def cells(self, text: str) -> list[str]:
        return self._header.padded(cells_in(text, self._header.delimiter))

    def entry(self, name: str, text: str) -> ImageEntry:
        cells, others = self.cells(text), self._header.others
        width, height, split = (cells[others[key]] if key in others else "" for key in (WIDTH, HEIGHT, SPLIT))
        sides = (self._plain(cell, is_whole=True) for cell in (width, height))
        return ImageEntry(name, stated_size(*sides) if width else None, split=split.strip())

    def record(self, text: str) -> Record | None:
        """None for a row that says "nothing here". An empty one of a class with boxes has lost its own."""
        header, cells = self._header, self.cells(text)
        name = None if header.name is None else cells[header.name]
        is_lost = name and name in self._classes and not any("0" in cells[at] for at in header.box)
        if not (is_lost or header.has_box(cells)):
            return None
        numbers = list(map(self._plain, header.numbers_in(cells)))
        # A stray delimiter may have shifted its cells.
        is_long = header.is_written and any(cell.strip() for cell in cells[len(header.headings) :])
        if is_long or any(self._is_doubtful(cells[at]) for at in header.box):
            numbers.append("")  # That makes it faulty.
        fields = {key: cells[at] for key, at in header.others.items() if key != TARGET}
        if SCORE in fields:
            fields[SCORE] = self._plain(fields[SCORE])
        of_image = {key: fields.pop(key) for key in sorted(self._of_image)}
        return Record(name and self._name_in(name), numbers, [f.name for f in header.forms], fields, of_image)

    def rewritten(self, text: str, old: Record | None, new: Record) -> str:
        """The row of `old`, with the cells in which `new` differs."""
        if old == new:
            return text
        header, cells, new = self._header, self.cells(text), new.in_form(self._header.forms)
        before, after = old.all_fields if old else {}, new.all_fields
        changes = {
            at: self._local(after.get(key, "")) if key == SCORE else as_cell(after.get(key, ""))
            for key, at in header.others.items()
            if before.get(key) != after.get(key)
        }
        if not old or old.name != new.name:
            changes |= self._class_cells(ONLY_CLASS if new.name is None else new.name)
        if not old or old.numbers != new.numbers:
            changes |= self._box_cells(cells, new)
        changes = {at: cell for at, cell in changes.items() if cell != cells[at]}
        return with_cells(text, changes, header.delimiter)

    def new_row(self, record: Record, image: str, own: str | None, size: Size | None) -> str:
        """`own` is one of the image's rows, if it has any."""
        like = own if own and self.record(own) else self._example
        return self.rewritten(self._blank(like, image, own, size, "1"), None, record)

    def boxless_row(self, image: str, own: str | None, size: Size | None) -> str | None:
        """None where the table has no such rows, as its trainer may fail on empty cells."""
        header = self._header
        like = next((text for text in self._boxless.values() if not self.record(text)), "")
        is_usual = TARGET in header.others or (not header.is_written and header.box == (1, 2, 3, 4))
        return self._blank(like, image, own, size, "0") if like or is_usual else None

    def _blank(self, like: str, image: str, own: str | None, size: Size | None, target: str) -> str:
        """The row `like` with the image's own values, and with the usual ones in the further columns."""
        header, values = self._header, self._usual | {TARGET: target}
        cells = self.cells(own or like)
        if own:
            names = {at: cells[at] for at in (header.image, *header.aliases)}
            values |= {key: cells[header.others[key]] for key in self._of_image}
        else:
            names = {at: _with_stem_of(image, cells[at]) for at in header.aliases} | {header.image: image}
            values |= {WIDTH: str(size[0]), HEIGHT: str(size[1])} if size else {}
        if ID in header.others and not (own and ID in self._of_image):
            values[ID] = self._new_id()
        changes = {at: values.get(key, "") for key, at in header.others.items()} | names
        empty = header.delimiter * (len(header.headings) - 1) + self._end
        return with_cells(like or empty, changes, header.delimiter)

    def _new_id(self) -> str:
        """Empty where the ids are no numbers."""
        if self._last_id is None:
            ids = (number(self.cells(text)[self._header.others[ID]]) for text in self._rows)
            self._last_id = max(filter(float.is_integer, ids), default=math.nan)
        self._last_id += 1
        return "" if math.isnan(self._last_id) else str(int(self._last_id))

    def _name_in(self, cell: str) -> str:
        return self._shown.get(cell) or text_in(cell)

    def _class_cells(self, name: str) -> dict[int, str]:
        if self._header.name is None:
            if name != ONLY_CLASS:
                raise InputError(NO_CLASSES)
            return {}
        cells = (*self._classes, *self._shown)
        cell = next((c for c in cells if class_name(self._name_in(c)) == class_name(name)), as_cell(name))
        if cell not in self._classes:
            # Rows without a box may have an id too, which a new class must not take.
            rows = {key: self.cells(text) for key, text in self._boxless.items()}
            taken = {key: {at: row[at] for at in self._header.companions} for key, row in rows.items()}
            self._classes[cell] = companions_of(cell, self._classes | taken)
        return self._classes[cell] | {self._header.name: as_cell(text_in(cell))}

    def _box_cells(self, cells: Sequence[str], record: Record) -> dict[int, str]:
        header, numbers = self._header, record.numbers
        if len(header.box) == 1:
            changes = {header.box[0]: _with_numbers(cells[header.box[0]], numbers)}
        else:
            changes = dict(zip(header.box, map(self._local, numbers), strict=False))
        if len(numbers) == 4 and all(map(math.isfinite, record.values)):
            known = measures(header.forms[0], record.values)
            for at, wanted in header.derived.items():
                likes = NUMBER.findall(self._plain(cells[at])) + ["0"] * len(wanted)
                texts = [
                    spelt(known[n], like, record.decimals) for n, like in zip(wanted, likes, strict=False)
                ]
                changes[at] = self._local(texts[0]) if len(texts) == 1 else _with_numbers(cells[at], texts)
        return changes

    def _mark_in(self, cells: Sequence[str]) -> str:
        """The decimal mark that a row shows, if any. 1,234 shows none, unless it is an image's side."""
        header = self._header
        for cell in (cells[at] for at in header.box if not cells[at].isdecimal()):
            found = _FRACTION.fullmatch(cell)
            if found and (not _THOUSANDS.fullmatch(cell) or (header.delimiter == ";" and "," in cell)):
                return found["mark"]
        for cell in (cells[header.others[key]] for key in (WIDTH, HEIGHT) if key in header.others):
            if _THOUSANDS.fullmatch(cell):
                return "." if "," in cell else ","
        return ""

    def _plain(self, cell: str, is_whole: bool = False) -> str:
        """A number with a decimal point, and with nothing between its thousands."""
        if _THOUSANDS.fullmatch(cell) and (is_whole or self._mark not in cell):
            return re.sub("[.,]", "", cell)
        if grouped := _GROUPED.fullmatch(cell):
            cell = cell.replace(grouped["gap"], "")
        return cell.replace(",", ".") if _FRACTION.fullmatch(cell) else cell

    def _is_doubtful(self, cell: str) -> bool:
        """1,234 may be over a thousand, and so may 1.234 between semicolons."""
        if self._mark or not _THOUSANDS.fullmatch(cell):
            return False
        return "," in cell or self._header.delimiter == ";"

    def _local(self, text: str) -> str:
        return as_cell(text.replace(".", self._mark or "."))


def _with_stem_of(image: str, path: str) -> str:
    """Another image's name or path, made this one's."""
    old = path_parts(path)[-1]
    return as_cell(path.removesuffix(old) + PurePath(path_parts(image)[-1]).stem + PurePath(old).suffix)


def _with_numbers(cell: str, numbers: Sequence[str]) -> str:
    """A cell such as [1, 2, 3, 4], with its own brackets and spaces."""
    if len(NUMBER.findall(cell)) != len(numbers):
        return f"[{', '.join(numbers)}]"
    left = iter(numbers)
    return as_cell(NUMBER.sub(lambda _: next(left), text_in(cell)))


def _display_names(cells: Iterable[str], table: Path) -> dict[str, str]:
    """Open Images' names for its codes, such as Person for /m/01g317. Two codes never get one name."""
    used, codes = {cell for cell in cells if cell.startswith(("/m/", "/g/"))}, dict[str, str]()
    for path in (path for pattern in _NAMES_FILES if used for path in sorted(table.parent.glob(pattern))):
        with contextlib.suppress(InputError):
            text = decode(read_bytes(path, MAX_LABEL_BYTES, "a names file") or b"", path.name, None)[0]
            for _, row in rows_in(split_lines(text), ",", path.name):
                if len(row) > 1 and codes.get(row[1]) not in used:
                    codes[row[1]] = row[0]
    return {code: name for name, code in codes.items()}
