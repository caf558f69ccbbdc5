"""What each annotator has said of each object since the split, and what that comes to."""

from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from functools import cache
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Bounds, Box, Boxes, rounded, same_shape
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.findings.compare import DUPLICATE_IOU, NONE, Kind
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.findings.fits import SAME_OBJECT, partners
from hbb2obb_gui.geometry import Floats, Size, iou, solid
from hbb2obb_gui.review.document import Document, same_boxes
from hbb2obb_gui.review.reconcile import LabelLine, lines_of, pair_lines
from hbb2obb_gui.store.changes import IMAGE, WHOLE_IMAGE, Decision, LineEdit, Verdict

HERE = ""  # Stands for an annotator's name in what was done in the dataset itself.
AGREEING_IOU = 0.8
_DISMISSED_IOU = 0.5


class Stance(StrEnum):
    SETS = "sets"  # Adds, changes or deletes.
    KEEPS = "keeps"  # Wants the object to stay, whatever its class and place.
    KEEPS_CLASS = "keeps_class"
    KEEPS_PLACE = "keeps_place"
    KEEPS_BOTH = "keeps_both"
    DISMISSES = "dismisses"  # Wants no box at an extra.


_KEEPS = {
    **{kind.key: Stance.KEEPS for kind in Kind if kind is not Kind.EXTRA},
    Kind.CONFLICT.key: Stance.KEEPS_CLASS,
    Kind.UNLIKE.key: Stance.KEEPS_CLASS,
    Kind.MISPLACED.key: Stance.KEEPS_PLACE,
    Kind.FIT.key: Stance.KEEPS_PLACE,
    Kind.DISPUTED.key: Stance.KEEPS_BOTH,
}


class Opinion(NamedTuple):
    name: str
    stance: Stance
    origin: int | None  # The number of the object's line at the split. None where it had no box then.
    line: str | None = None  # With SETS, the line that it should have. None deletes it.
    dismissed: Bounds | None = None


class Ruling(NamedTuple):
    """What the opinions come to for one line of the labels at the split, or for one new object."""

    origin: int | None
    opinions: list[Opinion]
    line: LabelLine | None  # What the label file gets.
    names: tuple[str, ...] = ()  # The annotators who agree on this change. The first one's line is taken.
    dispute: Dispute | None = None


class Ballot:
    """Turns work on one image into opinions, and those into rulings. Lines are in the units of the split."""

    def __init__(self, base: Labels, size: Size, split: str) -> None:
        self._split = split
        self._base, self._size, self.lines = base, size, lines_of(base, size)
        self.line = cache(lambda text: LabelLine(text, base.box_of(text, size)))

    def lines_in(self, labels: Labels) -> list[LabelLine]:
        return [self.line(in_form_of(each, self._base, self._size)) for each in lines_of(labels, self._size)]

    def differs_in_details(self, old: LabelLine, new: LabelLine) -> bool:
        """For two lines with the same box, in a format whose lines hold more than the box."""
        return self._base.has_details and old.text.split() != new.text.split()

    def pair(
        self, old: list[LabelLine], new: list[LabelLine], edits: Sequence[LineEdit]
    ) -> tuple[dict[int, int], dict[int, int]]:
        """As `pair_lines`. The journal's `edits` tell a box that went far from one that was drawn anew."""
        same, guessed = pair_lines(old, new)
        steps = (
            (self.line(each.old).box, self.line(each.new).box) for each in edits if each.old and each.new
        )
        came_from = {
            rounded(b.bounds): rounded(a.bounds) for a, b in steps if a and b and not same_shape(a, b)
        }
        left = {rounded(box.bounds): at for at, (_, box) in enumerate(old) if box and at not in same}
        moved = {}
        for at in sorted(set(range(len(new))) - set(same.values())):
            place, seen = rounded(box.bounds) if (box := new[at].box) else WHOLE_IMAGE, set()
            while place in came_from and place not in left and place not in seen:
                seen.add(place)
                place = came_from[place]
            if seen and place in left:
                moved[left.pop(place)] = at
        return same, moved | {
            was: at
            for was, at in guessed.items()
            if was not in moved
            and at not in moved.values()
            and (not edits or _overlap(old[was], new[at]) >= SAME_OBJECT)
        }

    def edits(self, name: str, labels: Labels, journalled: Sequence[LineEdit]) -> list[Opinion]:
        """The opinions that show in how an annotator's labels differ from those at the split."""
        new = self.lines_in(labels)
        same, altered = self.pair(self.lines, new, journalled)
        altered |= {old: at for old, at in same.items() if self.differs_in_details(self.lines[old], new[at])}
        deleted = sorted(set(range(len(self.lines))) - same.keys() - altered.keys())
        added = sorted(set(range(len(new))) - {*same.values(), *altered.values()})
        # Deleting one of two duplicates keeps the other. Two people who each deleted a different one would
        # otherwise leave the object with no box.
        twins = {
            at
            for gone in deleted
            for at in same
            if _overlap(self.lines[gone], new[same[at]]) >= DUPLICATE_IOU
        }
        return [
            *(Opinion(name, Stance.SETS, old, new[at].text) for old, at in sorted(altered.items())),
            *(Opinion(name, Stance.SETS, old) for old in deleted),
            *(Opinion(name, Stance.SETS, None, new[at].text) for at in added),
            *(Opinion(name, Stance.KEEPS, old) for old in sorted(twins)),
        ]

    def stances(self, name: str, document: Document, decisions: Sequence[Decision]) -> list[Opinion]:
        """The opinions in those decisions that changed no label. A check mark keeps every box."""
        found, boxes = list[Opinion](), self._base.boxes(self._size)
        if document.checked and document.mark(IMAGE) in decisions:
            same, _ = pair_lines(self.lines, self.lines_in(document.labels))
            found += [Opinion(name, Stance.KEEPS_BOTH, at) for at in sorted(same) if self.lines[at].box]
        for each in decisions:
            if each.subject == Kind.EXTRA.key and each.verdict in (Verdict.REJECT, Verdict.CHECKED):
                found.append(Opinion(name, Stance.DISMISSES, None, dismissed=each.box))
            elif each.subject in _KEEPS and each.verdict.settles:
                kept = self._base.box_lines[same_boxes(boxes, Box(each.class_id, np.array(each.box)))]
                found += [Opinion(name, _KEEPS[each.subject], origin) for origin in kept[:1].tolist()]
        return list(dict.fromkeys(found))

    def without_false_moves(self, opinions: Sequence[Opinion]) -> list[Opinion]:
        """A seeming move onto a box that somebody else has added becomes a deletion and an addition."""
        added = [(each.name, self.line(each.line)) for each in opinions if each.origin is None and each.line]
        result = []
        for each in opinions:
            if each.origin is not None and each.line:
                line = self.line(each.line)
                nearest = max(
                    (_overlap(line, other) for name, other in added if name != each.name), default=0
                )
                if nearest > max(_overlap(line, self.lines[each.origin]), _DISMISSED_IOU):
                    result += [each._replace(line=None), each._replace(origin=None)]
                    continue
            result.append(each)
        return result

    def rulings(self, opinions: Sequence[Opinion]) -> list[Ruling]:
        """One for each line of the split, and then the new objects. The opinions' order plays no part."""
        by_origin = defaultdict(list)
        for each in sorted(opinions, key=lambda each: each.name):
            by_origin[each.origin].append(each)
        groups: list[tuple[int | None, list[Opinion]]] = [
            (at, by_origin[at]) for at in range(len(self.lines))
        ]
        groups += [(None, each) for each in self._new_objects(by_origin[None])]
        return [self._ruling(*each) for each in groups]

    def _agree(self, a: Opinion, b: Opinion) -> bool:
        a, b = (a, b) if a.stance is Stance.SETS else (b, a)
        if a.stance is not Stance.SETS:
            return True
        ours, theirs = self._wanted(a), self._wanted(b)
        if not (ours and theirs and ours.box and theirs.box):
            return (ours is None) == (theirs is None)
        same_class = ours.box.class_id == theirs.box.class_id or b.stance in (
            Stance.KEEPS,
            Stance.KEEPS_PLACE,
        )
        return same_class and (
            b.stance in (Stance.KEEPS, Stance.KEEPS_CLASS) or _overlap(ours, theirs) >= AGREEING_IOU
        )

    def _wanted(self, opinion: Opinion) -> LabelLine | None:
        if opinion.stance is Stance.SETS or opinion.origin is None:
            return self.line(opinion.line) if opinion.line else None
        return self.lines[opinion.origin]

    def _new_objects(self, opinions: list[Opinion]) -> list[list[Opinion]]:
        """Group the additions and dismissals by the object that they are about."""

        def bounds(opinion: Opinion) -> Floats | None:
            box = self.line(opinion.line).box if opinion.line else None
            return box.bounds if box else opinion.dismissed and np.array(opinion.dismissed)

        groups: list[list[Opinion]] = []
        for (dismisses, _), of_one in groupby(sorted(opinions, key=_by_stance), _by_stance):
            own, places = list(of_one), {at: bounds(group[0]) for at, group in enumerate(groups)}
            joined = partners(
                {at: each for at, opinion in enumerate(own) if (each := bounds(opinion)) is not None},
                {at: each for at, each in places.items() if each is not None},
                _DISMISSED_IOU if dismisses else SAME_OBJECT,
            )
            texts = {groups[at][0].line: at for at, each in places.items() if each is None}
            for at, opinion in enumerate(own):
                if (group := joined.get(at, texts.get(opinion.line))) is None:
                    groups.append([opinion])
                else:
                    groups[group].append(opinion)
        return groups

    def _ruling(self, origin: int | None, opinions: list[Opinion]) -> Ruling:
        base = None if origin is None else self.lines[origin]
        setters = [each for each in opinions if each.stance is Stance.SETS]
        if not setters:
            return Ruling(origin, opinions, base)
        acting = {each.name for each in setters}  # Somebody's edit overrules what they said before it.
        voices = [*setters, *(each for each in opinions if each.name not in acting)]
        if all(self._agree(a, b) for a, b in combinations(voices, 2)):
            # The dataset's own line is preferred, and next one that changes the box.
            setters.sort(
                key=lambda each: (
                    each.name != HERE,
                    bool(base and each.line and base.means(self.line(each.line))),
                )
            )
            return Ruling(origin, opinions, self._wanted(setters[0]), tuple(each.name for each in setters))
        stays = self._wanted(setters[0]) if setters[0].name == HERE else base
        wanted = {each.name: self._wanted(each) for each in sorted(voices, key=lambda each: each.name)}
        versions = tuple(
            Version((name,), line and line.box, line.text if line else "") for name, line in wanted.items()
        )
        label, key = stays.box if stays else None, f"{self._split}-{origin}"
        shown = label or Dispute(WHOLE_IMAGE, NONE, versions, key).first_box
        dispute = Dispute(rounded(shown.bounds), label.class_id if label else NONE, versions, key)
        return Ruling(origin, opinions, stays, dispute=dispute)


def in_form_of(line: LabelLine, labels: Labels, size: Size) -> str:
    """The line's text for these labels. It is rewritten only where it would mean another box among them."""
    if line.box is None or LabelLine(line.text, labels.box_of(line.text, size)).means(line):
        return line.text
    return labels.new_line(line.box, size)


def _by_stance(opinion: Opinion) -> tuple[bool, str]:
    return opinion.stance is Stance.DISMISSES, opinion.name


def _overlap(a: LabelLine, b: LabelLine) -> float:
    if not (a.box and b.box) or not iou(solid(a.box.bounds), solid(b.box.bounds)):
        return 0.0
    return 1.0 if same_shape(a.box, b.box) else float(Boxes.of([a.box]).iou(Boxes.of([b.box]))[0])
