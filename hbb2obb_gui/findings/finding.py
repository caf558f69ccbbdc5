"""Findings are rows of a table, so that millions cost no Python objects. `Finding` is the view of one row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hbb2obb_gui.core.boxes import Bounds, Box, Boxes, rounded, same_place
from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.findings.kinds import Accept, Kind

if TYPE_CHECKING:
    from hbb2obb_gui.findings.compare import Comparison

Rows = NDArray[Any]  # A structured array, or one row of it.
Ids = NDArray[np.int64]

FINDING = np.dtype(
    [
        ("id", "<i8"),
        ("kind", "i1"),
        ("is_box", "?"),  # The row stands for a hand-drawn box, whatever findings that has.
        ("class_id", "<i4"),
        ("box", "<f4", 4),  # The bounds of the hand-drawn box or, where there is none, of the detection.
        ("suggested_class", "<i4"),  # Negative where nothing is suggested.
        ("suggested_box", "<f4", 4),
        ("confidence", "<f4"),
        ("detected", "?"),  # The suggestion is a detection, and not the check's own.
        ("outlined", "?"),  # Drawing it takes more than these bounds.
    ]
)


class Compared(Protocol):
    """One image and its comparison."""

    @property
    def image(self) -> str: ...
    @property
    def comparison(self) -> "Comparison": ...


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """A finding or a hand-drawn box. Boxes are `xc yc w h`, in pixels.

    Unlike a position in a comparison, its id outlives changes to the rest of its image. Two are equal if
    they ask the same question, whatever the ranking has learnt between them.
    """

    image: str
    row: Rows  # It has at least the columns of FINDING.
    subject: Box | None = None  # With its outline. None where the row's bounds are all that is known.
    # These are set by the index:
    priority: float = math.nan
    explain: Callable[[], str] = str
    outlines: tuple[Box, Box | None] | None = None  # As `drawn`, where the row's bounds won't do.

    @classmethod
    def of(cls, compared: Compared, position: int) -> "Finding":
        found = compared.comparison
        return cls(compared.image, found.rows[position], found.subjects.at(position))

    @classmethod
    def of_box(cls, compared: Compared, box: int) -> "Finding":
        found = compared.comparison
        return cls(compared.image, found.box_rows[box], found.boxes.at(box))

    @property
    def id(self) -> int:
        """Unique within its image."""
        return int(self.row["id"])

    @property
    def kind(self) -> str:
        return Kind.of(self.row["kind"]).key

    @property
    def is_box(self) -> bool:
        return bool(self.row["is_box"])

    @property
    def box(self) -> Bounds:
        return rounded(self.row["box"])

    @property
    def class_id(self) -> int:
        return int(self.row["class_id"])

    @property
    def detected_class(self) -> int | None:
        return int(self.row["suggested_class"]) if self.row["suggested_class"] >= 0 else None

    @property
    def detected_box(self) -> Bounds | None:
        return None if self.detected_class is None else rounded(self.row["suggested_box"])

    @property
    def confidence(self) -> float | None:
        confidence = float(self.row["confidence"])
        return None if math.isnan(confidence) else round(confidence, 4)

    @property
    def points(self) -> tuple[tuple[float, float], ...] | None:
        return self.subject.border.points if self.subject and self.subject.border else None

    @property
    def reason(self) -> str:
        return self.explain()

    @property
    def drawn(self) -> tuple[Box, Box | None]:
        """For a crop: the subject, and what to draw beside it."""
        if self.outlines:
            return self.outlines
        subject, beside = Box(self.class_id, self.row["box"].astype(np.float64)), box_beside(self.row)
        return subject, None if beside is None else Box(self.class_id, beside.astype(np.float64))

    def index_in(self, compared: Compared) -> int | None:
        """Its position among the comparison's findings. None if it is gone, or if it is a box."""
        return compared.comparison.positions.get(self.id)

    def box_in(self, compared: Compared) -> int | None:
        """The number of the hand-drawn box that it is about, which may outlast a finding."""
        found = compared.comparison
        if self.is_box:
            return found.box_positions.get(self.id)
        if (position := self.index_in(compared)) is not None:
            return int(found.box[position]) if found.box[position] >= 0 else None
        same = same_place(found.boxes.bounds, self.row["box"]) & (found.boxes.classes == self.class_id)
        return int(same.argmax()) if same.any() else None

    def after_rewrite(self, compared: Compared) -> "Finding":
        """With its new id, if another program has written its box with other digits. Else it is unchanged."""
        rows = compared.comparison.box_rows if self.is_box else compared.comparison.rows
        alike = same_place(rows["box"], self.row["box"]) & (rows["class_id"] == self.class_id)
        rows = rows[alike if self.is_box else alike & (rows["kind"] == self.row["kind"])]
        if len(rows) != 1 or np.array_equal(rows["box"][0], self.row["box"]):
            return self
        row = self.row.copy()
        for column in ("id", "box") if self.row["detected"] else ("id", "box", "suggested_box"):
            row[column] = rows[column][0]
        return replace(self, row=row)

    def __reduce__(self) -> tuple[Any, ...]:
        """`explain` holds on to the open review, so a pickle or a copy takes its text instead."""
        reason = partial(str, self.reason)
        return Finding, (self.image, self.row, self.subject, self.priority, reason, self.outlines)

    def __hash__(self) -> int:
        return hash((self.image, self.id))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Finding) or (self.image, self.id) != (other.image, other.id):
            return False
        return all(getattr(self, name) == getattr(other, name) for name in _COMPARED)

    def __repr__(self) -> str:
        names = "image", "box", "class_id", *_COMPARED, "priority"
        return f"Finding({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


_COMPARED = "kind", "detected_box", "detected_class", "confidence"


def box_beside(row: Rows) -> Rows | None:
    """The bounds of a row's suggestion, where that is a second box to look at."""
    accept = Kind.of(row["kind"]).accept
    is_second_box = accept is Accept.MOVE or (row["detected"] and accept is not Accept.ADD)
    return np.asarray(row["suggested_box"]) if is_second_box else None


def finding_rows(kinds: ArrayLike, subjects: Boxes, suggestions: Boxes) -> Rows:
    """FINDING rows, with no ids yet."""
    rows = np.zeros(len(subjects), FINDING)
    rows["kind"], rows["class_id"], rows["box"] = kinds, subjects.classes, subjects.bounds
    rows["suggested_class"], rows["suggested_box"] = suggestions.classes, suggestions.bounds
    rows["confidence"] = suggestions.scores
    for outlines in (subjects.outlines, suggestions.outlines):
        if outlines is not None:
            rows["outlined"] |= outlines.astype(bool)
    return rows


def finding_ids(rows: Rows, image: Indices) -> Ids:
    """A finding keeps its id while its kind, its class and its bounds stay, in any process and any launch.

    A check's own suggestion is part of the question, so a new one gives a new id. Equal findings are
    numbered from the last, so that mending the first leaves the ids of the others.
    """
    suggested = np.where(rows["detected"], -1, rows["suggested_class"])
    hashes = hashed(rows["kind"], rows["class_id"], suggested, *rows["box"].view(np.int32).T)
    return hashed(hashes, _copies(hashes, image)[0])


def box_ids(rows: Rows, image: Indices) -> Ids:
    """Deleting one of several equal boxes gives the rest new ids, so that none inherits the deleted id."""
    hashes = hashed(rows["class_id"], *rows["box"].view(np.int32).T)
    return hashed(hashes, *_copies(hashes, image))


def hashed(*columns: NDArray[Any]) -> Ids:
    """A 64-bit multiply-xorshift hash of each row."""
    hashes = np.full(len(columns[0]), 0x243F6A8885A308D3 * len(columns) % 2**64, np.uint64)
    for values in columns:
        hashes = (hashes ^ values.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes.view(np.int64)


def _copies(hashes: Ids, image: Indices) -> tuple[Indices, Indices]:
    """Per row, how many later rows of its image have its hash, and how many have it in all."""
    keys = hashes + image
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts, ends = keys.searchsorted(keys), keys.searchsorted(keys, "right")
    later, total = np.empty_like(order), np.empty_like(order)
    later[order], total[order] = ends - 1 - np.arange(len(keys)), ends - starts
    return later, total
