"""What each annotator has said of each object since the split."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Bounds, Box, Boxes
from hbb2obb_gui.core.files import bytes_hash
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.labels.diff import Step, diff, match_objects
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.labels.objects import CLASS, SHAPE, Key, LabelObject, differences
from hbb2obb_gui.findings.kinds import BY_KEY, DUPLICATE_IOU, Accept, Aspect
from hbb2obb_gui.review.document import Document, same_boxes
from hbb2obb_gui.store.records import CheckMark, Decision, Record, Verdict, of_type

HERE = ""  # Stands for an annotator's name in what was done in the dataset itself.
EVERY_KEY = "*"  # Insisted on by a move that may be another object, with which no field can be joined.


class Stance(StrEnum):
    SETS = "sets"  # Adds, changes or deletes.
    KEEPS = "keeps"  # Wants the object to stay, whatever its class and place.
    KEEPS_CLASS = "keeps_class"
    KEEPS_PLACE = "keeps_place"
    KEEPS_BOTH = "keeps_both"
    DISMISSES = "dismisses"  # Wants no box at an extra.


_KEEPS = {  # What keeping a box says, by what its finding doubted.
    Aspect(0): Stance.KEEPS,
    Aspect.CLASS: Stance.KEEPS_CLASS,
    Aspect.PLACE: Stance.KEEPS_PLACE,
    Aspect.CLASS | Aspect.PLACE: Stance.KEEPS_BOTH,
}
_DISMISSING = Verdict.REJECT, Verdict.CHECKED, Verdict.DELETE


class Opinion(NamedTuple):
    name: str
    stance: Stance
    origin: int | None  # The number of the object's line at the split. None where it had no box then.
    line: str | None = None  # With SETS, the line that it should have. None deletes it.
    dismissed: Bounds | None = None
    keys: tuple[Key, ...] = ()  # Insisted on, changed or not. In an overruled opinion: the overruled ones.
    # An annotator's new object has a tag that outlasts changes to it. The dataset's edits cite the tags.
    tags: tuple[str, ...] = ()


def _tagged(opinion: Opinion, number: int) -> Opinion:
    """An addition with a tag, which starts with its annotator's name. `number` tells equal lines apart."""
    if opinion.tags or opinion.origin is not None or not opinion.line:
        return opinion
    return opinion._replace(
        tags=(f"{opinion.name} {bytes_hash(ascii((number, opinion.line)).encode())[:12]}",)
    )


class Baseline:
    """One image's labels at the split. It turns work on them into opinions, whose lines are in its units."""

    def __init__(self, base: Labels, size: Size, split: str) -> None:
        self.labels, self.size, self.split, self.objects = base, size, split, base.objects(size)
        self._by_line = {each.line: each for each in self.objects}

    def read(self, line: str) -> LabelObject:
        """Equal lines give the very same object, which makes comparing the unchanged ones quick."""
        if line not in self._by_line:
            self._by_line[line] = self.labels.object_of(line, self.size)
        return self._by_line[line]

    def dispute_key(self, origin: int | None) -> str:
        return f"{self.split}-{origin}"

    def objects_in(self, labels: Labels) -> list[LabelObject]:
        if labels.units == self.labels.units:
            return list(map(self.read, labels.lines))
        return [self.changed(each, each, {SHAPE}) for each in labels.objects(self.size)]

    def changed(self, target: LabelObject, source: LabelObject, keys: Collection[Key]) -> LabelObject:
        return self.read(self.labels.with_fields(target.line, source, keys, self.size)) if keys else target

    def edits(self, name: str, labels: Labels, steps: Sequence[Step]) -> list[Opinion]:
        """The opinions that show in how an annotator's labels differ from those at the split."""
        new, opinions = self.objects_in(labels), []
        deleted, unchanged = list[int](), list[int]()
        for pair in diff(self.objects, new, steps):
            now = None if pair.new is None else new[pair.new]
            if pair.old is not None and now and not differences(self.objects[pair.old], now):
                unchanged.append(pair.old)
            elif now:
                keys = (EVERY_KEY,) if pair.is_doubtful and pair.old is not None else ()
                opinions.append(Opinion(name, Stance.SETS, pair.old, now.line, keys=keys))
            elif pair.old is not None:
                opinions.append(Opinion(name, Stance.SETS, pair.old))
                deleted.append(pair.old)
        # Deleting one of two duplicates keeps the other. Two people who each deleted a different one would
        # otherwise leave the object with no box.
        gone, kept = ([box for at in side if (box := self.objects[at].box)] for side in (deleted, unchanged))
        boxed = [at for at in unchanged if self.objects[at].box]
        twins = np.unique(Boxes.of(kept).overlapping(Boxes.of(gone), DUPLICATE_IOU)[0]).tolist()
        return [*opinions, *(Opinion(name, Stance.KEEPS, boxed[at]) for at in twins)]

    def stances(
        self, name: str, document: Document, records: Sequence[Record], edits: Iterable[Opinion]
    ) -> list[Opinion]:
        """The opinions in decisions, which are about the objects as that annotator's `edits` leave them."""
        found, own = list[Opinion](), list(self.objects)
        for edit in edits:
            if edit.origin is not None and edit.line:
                own[edit.origin] = self.read(edit.line)
        if document.checked and document.latest(CheckMark) in records:  # It keeps every box.
            now = self.objects_in(document.labels)
            for at, present in sorted(match_objects(own, now, None).items()):
                if own[at].box and CLASS not in differences(own[at], now[present]):
                    found.append(Opinion(name, Stance.KEEPS_BOTH, at))
        boxed = [(at, each.box) for side in (self.objects, own) for at, each in enumerate(side) if each.box]
        boxes = Boxes.of([box for _, box in boxed])
        for each in of_type(records, Decision):
            kind = BY_KEY.get(each.kind or "")
            if kind is None or each.is_answer_by_edit:
                continue
            if kind.accept is Accept.ADD and each.verdict in _DISMISSING:
                found.append(Opinion(name, Stance.DISMISSES, None, dismissed=each.box))
            elif kind.accept is not Accept.ADD and each.verdict.settles:
                kept = np.flatnonzero(same_boxes(boxes, Box(each.class_id, np.array(each.box))))
                found += [Opinion(name, _KEEPS[kind.doubts], boxed[at][0]) for at in kept[:1].tolist()]
        return list(dict.fromkeys(found))

    def continued(
        self, edits: list[Opinion], earlier: Iterable[Opinion], steps: Sequence[Step]
    ) -> list[Opinion]:
        """The edits, each with the tags that it had at the last collection. `steps` are those made since.

        An edit that says the same as then keeps its line too, so that reformatting a package reopens nothing.
        """
        with_line = [each for each in earlier if each.stance is Stance.SETS and each.line]
        by_origin = {each.origin: each for each in with_line}
        previous = {
            at: by_origin.get(each.origin) for at, each in enumerate(edits) if each.origin is not None
        }
        # An addition has no origin to be found by, so it is matched as an object.
        added_before = [each for each in with_line if each.origin is None]
        added_now = [at for at, each in enumerate(edits) if each.origin is None]
        old = [self.read(each.line or "") for each in added_before]
        for pair in diff(old, [self.read(edits[at].line or "") for at in added_now], steps):
            if pair.old is not None and pair.new is not None and not pair.is_doubtful:
                previous[added_now[pair.new]] = added_before[pair.old]
        result = []
        for at, edit in enumerate(edits):
            was = previous.get(at)
            if was and was.line and edit.line:
                is_changed = differences(self.read(was.line), self.read(edit.line))
                edit = edit._replace(tags=was.tags) if is_changed else was
            result.append(_tagged(edit, at))
        return result
