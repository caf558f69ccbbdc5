"""A whole MOT file, kept as the text of its rows, so that one frame's can be read or replaced."""

import copy
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, Self

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.formats.annotation import TRACK
from hbb2obb_gui.dataset.formats.base import Context
from hbb2obb_gui.dataset.formats.mot.frames import frame_entries, frame_numbers, frames_folder, sequence_home
from hbb2obb_gui.dataset.formats.mot.rows import CLASS, FLAG, FRAME, ID, Cells, Dialect
from hbb2obb_gui.dataset.formats.numbers import number
from hbb2obb_gui.dataset.formats.records import Record, RecordFile, lines_in, paired, part_of
from hbb2obb_gui.dataset.formats.shared import Part, SharedFormat
from hbb2obb_gui.dataset.labels.tracks import track_id
from hbb2obb_gui.dataset.names.choice import choose_names, names_files_in

REMEMBERED_ROWS = 2**16  # An edit and its save read each changed frame several times.
_USUAL_ROW = "1,1,0,0,0,0,1,1,1"
# An ignored row of no size. It stands in for the last row that showed how frames or classes are counted.
_PLACEHOLDER = dict(enumerate(["0", "-1", "0", "0", "0", "0", "0"]))


class _Row(NamedTuple):
    place: tuple[int, ...]  # Among the rows as they were read. A new one has more numbers, and follows that.
    text: str


class MotFile(RecordFile):
    """An image's id is its frame. The rows as they were read are kept, so that an undo puts one back."""

    def __init__(self, format: SharedFormat, content: bytes, context: Context) -> None:
        super().__init__(format, context)
        self._rows, path = self._lines_of(content, guess=False), context.path or Path(context.file)
        self._example = next(
            (row for row in self._rows if row.lstrip(' "')[:1].isdecimal()), _USUAL_ROW + self._end
        )
        self._cells, self._is_ended = Cells(self._example), self._is_ended or not self._rows
        self._places: dict[int, list[int]] = {}
        self._changed: dict[int, list[_Row]] = {}
        self._keys: dict[int, tuple[int, int]] = {}  # By place, the id and the frame.
        strays = list[str]()
        homes = [path.parent, sequence_home(path)] if context.path else []
        own_names = (choose_names([], names_files_in(each), each, context.codec).by_id for each in homes)
        self.listed_names = next(filter(None, own_names), {})
        self.dialect = Dialect(list(self._take_rows(strays)), self.listed_names, path)
        cells, dialect = self._cells, self.dialect
        self._line_of = lru_cache(REMEMBERED_ROWS)(lambda text: dialect.record(cells.of(text)).line)
        self.usual_names, self._first = self.dialect.names, 0 if 0 in self._places else 1
        folder = (context.frames_of or frames_folder)(path)
        entries, self._notices = frame_entries(path, folder, self._places, self._first, context.file)
        self.images = {str(frame): entry for frame, entry in entries.items()}
        if strays:
            lines = f"{counted(len(strays), 'line')} with no frame's number ({listed(strays, 3)})"
            self._notices.append(f"{context.file} has {lines}, kept and not read.")

    @property
    def notices(self) -> list[str]:
        return self._notices

    @cached_property
    def highest_track(self) -> int:
        return max(self._keys.values(), default=(0,))[0]

    def class_names(self) -> list[str]:
        return super().class_names() if self._changed else list(map(str, self.dialect.class_ids))

    def annotated_images(self) -> Iterable[str]:
        return map(str, sorted({*self._places, *self._changed}))

    def records(self, image_id: str, *, scored: bool = False) -> list[Record]:
        rows = self._rows_of(int(image_id))
        return [self.dialect.record(self._cells.of(row.text), scored=scored) for row in rows]

    def part(self, image_id: str) -> bytes:
        return part_of(self._line_of(row.text) for row in self._rows_of(int(image_id)))

    def with_parts(self, parts: Sequence[Part], others: Sequence[Self] = ()) -> tuple[Self, list[str]]:
        new = copy.copy(self)
        new._changed = dict(self._changed)
        for image_id, content, picture in parts:
            if image_id is not None:
                new._changed[int(image_id)] = self._rows_for(int(image_id), lines_in(content))
            elif content:
                image = picture.path if picture else "An image"
                raise InputError(f"{image} is no frame that {self.context.file} had. Open the dataset again.")
        return new, [part.image_id or "" for part in parts]

    def only(self, image_ids: Container[str | None]) -> bytes:
        """Frames get the numbers by which they are read when these images are all there are."""
        kept = [key for key in self.images if key in image_ids]
        frames = frame_numbers([str(self.images[key].name).rpartition("/")[2] for key in kept])
        rows = (
            row._replace(text=self._cells.changed(row.text, {FRAME: str(frame)}))
            for key, frame in zip(kept, frames, strict=True)
            for row in self._rows_of(int(key))
        )
        return self._bytes_of(row.text for row in sorted(rows))

    def to_bytes(self) -> bytes:
        rows, added = list(self._rows), defaultdict[int, list[str]](list)
        for place in (place for frame in self._changed for place in self._places.get(frame, ())):
            rows[place] = ""
        for row in sorted(row for changed in self._changed.values() for row in changed):
            added[row.place[0]].append(row.text)
        for frame in self._frames_to_anchor():
            added[self._places[frame][0]].insert(0, self._placeholder(frame))
        top = added.pop(-1, [])
        for place, texts in added.items():
            rows[place] += "".join(texts)
        lines = "".join([*top, *rows]).splitlines() if self.dialect.first_class == 0 else []
        if lines and not any(number("".join(self._cells.of(each)[CLASS : CLASS + 1])) == 0 for each in lines):
            rows.append(self._placeholder(min(self._places)))
        return self._bytes_of([*top, *rows])

    def _frames_to_anchor(self) -> set[int]:
        """The file's first and last frames, if without their rows its frames would mean other images."""
        emptied = {frame for frame, rows in self._changed.items() if not rows}
        if not (ends := emptied & {min(self._places, default=-1), max(self._places, default=-1)}):
            return ends
        names = [name.rpartition("/")[2] for each in self.images.values() if "/" in (name := str(each.name))]
        left = {*self._places, *self._changed} - emptied
        if self._first == 0 and 0 in emptied:
            return {0}
        is_same = frame_numbers(names, self._first, left) == frame_numbers(names, self._first, self._places)
        return set() if is_same or not left else ends

    def _placeholder(self, frame: int) -> str:
        own = {CLASS: "0"} if self.dialect.first_class == 0 else {}
        return self._cells.changed(self._example, _PLACEHOLDER | {FRAME: str(frame)} | own)

    def _take_rows(self, strays: list[str]) -> Iterable[list[str]]:
        for at, text in enumerate(self._rows):
            cells = self._cells.of(text)
            if cells and (frame := track_id(number(cells[FRAME]))) >= 0:
                self._places.setdefault(frame, []).append(at)
                self._keys[at] = track_id(number("".join(cells[ID : ID + 1]))), frame
                yield cells
            elif at and any(cells) and not text.startswith("#"):  # The first may be a header.
                strays.append(f"line {at + 1}")

    def _rows_of(self, frame: int) -> list[_Row]:
        return self._changed[frame] if frame in self._changed else self._as_read(frame)

    def _as_read(self, frame: int) -> list[_Row]:
        rows = [_Row((place,), self._rows[place]) for place in self._places.get(frame, ())]
        placeholder = list(_PLACEHOLDER.values())[ID:FLAG]
        return [
            row for row in rows if "-1" not in row.text or self._cells.of(row.text)[ID:FLAG] != placeholder
        ]

    def _rows_for(self, frame: int, lines: Sequence[str]) -> list[_Row]:
        """Each line keeps the place and the other cells of the row that it was."""
        present, cells, dialect = self._rows_of(frame), self._cells, self.dialect
        places = {row.place for row in present}
        known = [*present, *(row for row in self._as_read(frame) if row.place not in places)]
        left, rows, others = Counter(lines), list[_Row](), list[_Row]()
        for row in known:
            left[line := self._line_of(row.text)] -= 1
            (rows if left[line] >= 0 else others).append(row)
        old = [dialect.record(cells.of(row.text)) for row in others]
        became, new = paired(old, list(map(Record.of, left.elements())))
        rows += [
            others[at]._replace(text=cells.changed(others[at].text, dialect.changes(old[at], record)))
            for at, record in became.items()
        ]
        blank = dialect.new_end(cells.of(self._example)) | {FRAME: str(frame)}
        for count, record in enumerate(
            new, max((row.place[-1] for row in rows if row.place[1:]), default=0) + 1
        ):
            place = self._new_place(track_id(number(record.fields.get(TRACK))), frame)
            rows.append(
                _Row((*place, count), cells.changed(self._example, blank | dialect.changes(None, record)))
            )
        return sorted(rows)

    def _new_place(self, track: int, frame: int) -> tuple[int, ...]:
        """After the row that comes before it, by id or by frame as the file is sorted."""
        is_by_id, rows = self._in_order
        key = (track, frame) if is_by_id else (frame,)
        before = bisect_right(rows, key, key=lambda row: row[0])
        return rows[before - 1][1] if before else min(self._keys, default=len(self._rows)) - 1, *key

    @cached_property
    def _in_order(self) -> tuple[bool, list[tuple[tuple[int, ...], int]]]:
        """Whether it is sorted by id; and each row's key and place, in that order."""
        falls = [(b[0] < a[0], b[1] < a[1]) for a, b in pairwise(self._keys.values())]
        is_by_id = sum(by_id for by_id, _ in falls) < sum(by_frame for _, by_frame in falls)
        return is_by_id, sorted((key if is_by_id else key[1:], at) for at, key in self._keys.items())
