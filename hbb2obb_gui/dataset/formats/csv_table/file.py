"""A whole table of boxes, kept as the text of its rows, so that one image's can be read or replaced."""

import copy
from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Self

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.folders import is_folder
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.csv_table.cells import RUINED, is_formula, rows_in, text_in
from hbb2obb_gui.dataset.formats.csv_table.header import header_in
from hbb2obb_gui.dataset.formats.csv_table.rows import RowForm
from hbb2obb_gui.dataset.formats.records import FOLDER, SPLIT, Record, RecordFile, lines_in, paired, part_of
from hbb2obb_gui.dataset.formats.shared import Part, SharedFile, SharedFormat
from hbb2obb_gui.dataset.text import excerpt

_SAMPLED_IMAGES, _SAMPLED_ROWS = 500, 20  # The rows are those of each image.


class _Row(NamedTuple):
    place: int  # Among the rows as they were read. A new one follows the row in its place.
    text: str


class CsvFile(RecordFile):
    """It keeps the rows as they were read beside the changed ones, so that an undo puts a row back."""

    def __init__(self, format: SharedFormat, content: bytes, context: Context) -> None:
        super().__init__(format, context)
        lines = self._lines_of(content, guess=True)
        if not (header := header_in(lines, context.file, context.style.columns)):
            raise InputError(
                f"{context.file} has no headings for an image and a box, such as filename, xmin, ymin, xmax "
                "and ymax.",
                remedy("Add them, or state the columns that follow the image with {}.", Option("columns")),
            )
        self._header, self._rows = header, lines[: header.first_line]
        self._form = RowForm(header, self._end, self._rows)
        self._places: dict[str, list[int]] = {}
        self._changed: dict[str, list[_Row]] = {}
        self.images, self._notices = {}, list[str]()
        if header.is_class_guessed and header.name is not None:
            heading = excerpt(header.headings[header.name])
            text = f"The classes of {context.file} are taken from its column {heading}."
            self._notices.append(f"{text} If another column has them, call that one “class”.")
        self._take_images(self._take_rows(rows_in(lines, header.delimiter, context.file, header.first_line)))
        self._last = max((places[-1] for places in self._places.values()), default=header.first_line - 1)
        sample = islice(self._places.values(), None, None, len(self._places) // _SAMPLED_IMAGES + 1)
        self._form.learn(([self._rows[at] for at in each[:_SAMPLED_ROWS]] for each in sample), context.path)

    @property
    def notices(self) -> list[str]:
        return self._notices

    def part(self, image_id: str) -> bytes:
        records = (self._form.record(row.text) for row in self._rows_of(image_id))
        return part_of(record.line for record in records if record)

    def class_names(self) -> list[str]:
        return super().class_names() if self._changed else self._form.class_names()

    def is_needed(self, image_id: str) -> bool:
        return image_id in self._form.first_images

    def with_parts(self, parts: Sequence[Part], others: Sequence[Self] = ()) -> tuple[Self, list[str]]:
        new, ids = copy.copy(self), []
        new.images, new._changed = dict(self.images), dict(self._changed)
        new._form = self._form.beside(other._form for other in others)
        for image_id, content, picture in parts:
            key = image_id or (new._name_of(picture, self._places) if content is not None else "")
            if is_formula(key) and key not in self._places:
                key = f"./{key}"  # Unlike an apostrophe, this lets a trainer find the image.
            ids.append(key)
            size = picture.size if picture else None
            new._changed[key] = [] if content is None else new._rows_for(key, lines_in(content), size)
            if not new._changed[key]:
                new.images.pop(key, None)
            elif key not in new.images:
                new.images[key] = new._form.entry(key, new._changed[key][0].text)
        return new, ids

    def renamed(self, names: Mapping[int, str | None], context: Context) -> Self:
        new, id_of = copy.copy(self), context.classes.id_of
        new._form = self._form.renamed({old: names.get(id_of(old)) for old in self._form.class_names()})
        return SharedFile.renamed(new, names, context)

    def only(self, image_ids: Container[str | None]) -> bytes:
        """Classes get their display names, since the file that gives those stays behind."""
        rows = (row for key in self.images if key in image_ids for row in self._rows_of(key))
        texts = (self._form.with_display_name(row.text) for row in rows)
        return self._bytes_of([*self._rows[: self._header.first_line], *texts])

    def to_bytes(self) -> bytes:
        rows, added = list(self._rows), defaultdict[int, list[str]](list)
        # An image's own rows go before those of new images that follow them.
        for image_id in sorted(self._changed, key=lambda key: key not in self._places):
            for place in self._places.get(image_id, ()):
                rows[place] = ""
            for place, text in self._changed[image_id]:
                added[place].append(text)
        for place, texts in added.items():
            rows[place] += "".join(texts)
        return self._bytes_of(rows)

    def _take_rows(self, rows: Iterable[tuple[str, list[str]]]) -> dict[tuple[str, str], list[int]]:
        """Gives their places by image, and folder or split. There may be millions."""
        header, nameless, found = self._header, 0, defaultdict[tuple[str, str], list[int]](list)
        width, heading = len(header.headings), header.headings[header.image].strip()
        scope = header.others.get(FOLDER, header.others.get(SPLIT))
        for at, (text, cells) in enumerate(rows, len(self._rows)):
            self._rows.append(text)
            cells = cells if len(cells) >= width else header.padded(cells)
            if not (image := cells[header.image].strip()):
                nameless += header.has_box(cells)
            elif image != heading:  # Tables that were joined repeat it.
                found[image, "" if scope is None else cells[scope].strip()].append(at)
                self._form.note(text, cells)
        if nameless:
            boxes = counted(nameless, "box", "boxes")
            self._notices.append(f"{self.context.file} has {boxes} with no image. Fill that cell in.")
        return found

    def _take_images(self, found: Mapping[tuple[str, str], list[int]]) -> None:
        """One name in two folders is two images."""
        scopes, torn, file = defaultdict[str, list[str]](list), dict[str, None](), self.context.file
        for image, scope in found:
            scopes[image].append(scope)
        folders = set(filter(self._is_folder, {scope for _, scope in found} - {""}))
        for (image, scope), places in found.items():
            is_apart = len(scopes[image]) > 1 and folders.issuperset(scopes[image])
            key = f"{scope}/{text_in(image)}" if is_apart else text_in(image)
            entry, earlier = self._form.entry(key, self._rows[places[0]]), self.images.get(key)
            if earlier and earlier.split and entry.split not in ("", earlier.split):
                torn[key] = None
            if not (earlier and earlier.split) or entry.split.lower().startswith(("val", "test")):
                self.images[key] = entry
            self._places[key] = sorted(self._places[key] + places) if earlier else places
        if torn:
            text = f"{file} puts {counted(len(torn), 'image')} into two splits: {listed(list(torn), 3)}."
            self._notices.append(f"{text} Each counts as held out.")
        if ruined := list(filter(RUINED.fullmatch, self.images)):
            self._notices.append(
                f"{file} has image names that a spreadsheet has taken for numbers or formulas: "
                f"{listed(ruined, 3)}. Take the table from before it did, and open that column as text."
            )

    def _is_folder(self, scope: str) -> bool:
        if FOLDER in self._header.others:
            return True
        tops = self.context.path.parents[:2] if self.context.path and scope.isalnum() else ()
        return any(is_folder(top / name / scope) for top in tops for name in ("", "images"))

    def _rows_of(self, image_id: str) -> list[_Row]:
        return self._changed[image_id] if image_id in self._changed else self._as_read(image_id)

    def _as_read(self, image_id: str) -> list[_Row]:
        return [_Row(place, self._rows[place]) for place in self._places.get(image_id, ())]

    def _rows_for(self, image_id: str, lines: Sequence[str], size: Size | None) -> list[_Row]:
        """Each line keeps the place and the other cells of the row that it was."""
        present, as_read, form = self._rows_of(image_id), self._as_read(image_id), self._form
        known = [*present, *sorted(set(as_read) - set(present))]
        records = {row: record for row in known if (record := form.record(row.text))}
        last = max((row.place for row in known), default=self._last)
        own = known[0].text if known else None
        boxless = [row for row in as_read if row not in records]
        if not lines:
            if kept := boxless or [row for row in present if row not in records]:
                return kept
            return [_Row(last, text)] if (text := form.boxless_row(image_id, own, size)) else []
        boxed = [row for row in known if row in records]
        became, new = paired([records[row] for row in boxed], list(map(Record.of, lines)))
        rows = [
            _Row(row.place, form.rewritten(row.text, records[row], became[at]))
            for at, row in enumerate(boxed)
            if at in became
        ]
        # A row that says "nothing here" goes with the first box, unless it stood beside boxes from the start.
        rows += boxless if len(boxless) < len(as_read) else []
        rows += [_Row(last, form.new_row(record, image_id, own, size)) for record in new]
        return sorted(rows, key=lambda row: row.place)
