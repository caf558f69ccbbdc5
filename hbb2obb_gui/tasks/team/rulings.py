"""What the annotators' opinions on an object come to: the merge of `dataset/labels`, among any number."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from contextlib import suppress
from itertools import combinations, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Box, Boxes, Form, rounded
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import SAME_OBJECT_IOU
from hbb2obb_gui.dataset.labels.diff import SAME_OBJECT, match_objects, overlap_of
from hbb2obb_gui.dataset.labels.merge import changed_keys, clashing_keys
from hbb2obb_gui.dataset.labels.objects import (
    CLASS,
    SHAPE,
    Key,
    LabelObject,
    Role,
    derived_keys,
    differences,
    real_differences,
    shape_keys,
)
from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.tasks.team.opinions import EVERY_KEY, HERE, Baseline, Opinion, Stance
from hbb2obb_gui.tasks.team.record import Collected

AGREEING_IOU = 0.8
EXISTENCE = ""  # In place of a key, for adding or deleting the object.
_KEPT_KEYS: dict[Stance, set[Key]] = {
    Stance.KEEPS: set(),
    Stance.KEEPS_CLASS: {CLASS},
    Stance.KEEPS_PLACE: {SHAPE},
    Stance.KEEPS_BOTH: {CLASS, SHAPE},
}


class Wish(NamedTuple):
    """All of one annotator's opinions on one object."""

    said: Opinion  # Their edit, if they made one.
    wanted: LabelObject | None  # None is no box.
    changed: set[Key]
    keys: set[Key]  # Those that they have changed, or decided to keep.
    acts: bool  # They have edited the label.
    minds_deletion: bool

    @property
    def name(self) -> str:
        return self.said.name


class Ruling(NamedTuple):
    """For one line of the labels at the split, or for one new object."""

    origin: int | None
    opinions: list[Opinion]
    wishes: list[Wish]
    result: LabelObject | None  # What the label file gets.
    authors: Mapping[Key, tuple[str, ...]] = {}  # By changed key: those who agree on it, the one taken first.
    contested: Set[Key] = frozenset()
    dispute: Dispute | None = None
    unsettled: str = ""  # Words for a disagreement that no dispute can show, since there is no box to it.

    @property
    def own(self) -> Wish | None:
        """The dataset's own wish, if it has edited the object."""
        return next((each for each in self.wishes if each.name == HERE and each.acts), None)

    def first_author(self, key: Key) -> str:
        """Whose change to the field is taken. HERE if nobody's is, as when a change is taken back."""
        return next(iter(self.authors.get(key, ())), HERE)


def rulings_of(baseline: Baseline, record: Collected) -> list[Ruling]:
    """One for each line of the split, and then the new objects. The opinions' order plays no part."""
    said = [
        *record.here,
        *(each for _, contribution in sorted(record.contributions.items()) for each in contribution.opinions),
    ]
    overruled, by_origin = _Overruled(record.overruled), defaultdict(list)
    for each in _without_false_moves(baseline, said):
        if each.name != HERE or not overruled.has(each):
            by_origin[each.origin].append(each)
    old = [_ruling(baseline, at, by_origin[at], overruled) for at in range(len(baseline.objects))]
    return old + [
        _ruling(baseline, None, group, overruled) for group in _new_objects(baseline, by_origin[None])
    ]


class _Overruled:
    def __init__(self, entries: Sequence[Opinion]) -> None:
        self._whole = {self._identity(each) for each in entries if set(each.keys) <= {EVERY_KEY}}
        self._in_part = defaultdict(list)
        for each in entries:
            self._in_part[each.name, each.origin, each.tags].append(each)

    def has(self, opinion: Opinion) -> bool:
        return self._identity(opinion) in self._whole

    def keys(self, baseline: Baseline, opinion: Opinion, wanted: LabelObject) -> set[Key]:
        """Those that its annotator still has as they were when they were overruled."""
        entries = self._in_part.get((opinion.name, opinion.origin, opinion.tags), ())
        left = (
            set(each.keys) - differences(baseline.read(each.line), wanted) for each in entries if each.line
        )
        return set[Key]().union(*left)

    @staticmethod
    def _identity(opinion: Opinion) -> Opinion:
        return opinion._replace(keys=(), tags=() if opinion.line else opinion.tags)


def _without_false_moves(baseline: Baseline, opinions: Sequence[Opinion]) -> list[Opinion]:
    """A seeming move onto a box that somebody else has added becomes a deletion and an addition."""
    added = [
        (each.name, box)
        for each in opinions
        if each.origin is None and each.line and (box := baseline.read(each.line).box)
    ]
    names, boxes, result = np.array([name for name, _ in added]), Boxes.of([box for _, box in added]), []
    for each in opinions:
        if added and each.origin is not None and each.line and (moved := baseline.read(each.line)).box:
            _, near, overlap = Boxes.of([moved.box]).overlapping(boxes, SAME_OBJECT_IOU)
            if (overlap[names[near] != each.name] > overlap_of(moved, baseline.objects[each.origin])).any():
                result += [each._replace(line=None, keys=()), each._replace(origin=None, keys=())]
                continue
        result.append(each)
    return result


def _new_objects(baseline: Baseline, opinions: list[Opinion]) -> list[list[Opinion]]:
    """Group the additions and dismissals by the object that they are about."""

    def subject(opinion: Opinion) -> LabelObject:
        if opinion.line:
            return baseline.read(opinion.line)
        return LabelObject.of_box(Box(NONE, np.array(opinion.dismissed)))

    def turn(opinion: Opinion) -> tuple[bool, str]:
        return opinion.stance is Stance.DISMISSES, opinion.name

    groups: list[list[Opinion]] = []
    citing = [each for each in opinions if each.name == HERE and each.tags]
    free = [each for each in opinions if each.name != HERE or not each.tags]
    for (dismisses, _), of_one in groupby(sorted(free, key=turn), turn):
        own, least_iou = list(of_one), SAME_OBJECT_IOU if dismisses else SAME_OBJECT
        # Each package numbers its new objects from the same id.
        found = match_objects(
            list(map(subject, own)), [subject(group[0]) for group in groups], least_iou, by_ids=False
        )
        for at, opinion in enumerate(own):
            if at in found:
                groups[found[at]].append(opinion)
            else:
                groups.append([opinion])
    by_tag = {tag: group for group in groups for each in group for tag in each.tags}
    for opinion in citing:
        group = next((by_tag[tag] for tag in opinion.tags if tag in by_tag), None)
        if group is None:  # Those who added it have deleted it since.
            group = [Opinion(tag.rpartition(" ")[0], Stance.SETS, None, tags=(tag,)) for tag in opinion.tags]
            groups.append(group)
        group.insert(0, opinion)
    return groups


def _ruling(baseline: Baseline, origin: int | None, opinions: list[Opinion], overruled: _Overruled) -> Ruling:
    base, by_name = None if origin is None else baseline.objects[origin], attrgetter("name")
    if not opinions:
        return Ruling(origin, [], [], base)
    # A decision to keep an object is about its annotator's own version, and falls with that.
    fallen = {each.name for each in opinions if each.stance is Stance.SETS and overruled.has(each)}
    standing = [each for each in opinions if each.name not in fallen and not overruled.has(each)]
    # The dataset's own wish comes first, and so is preferred.
    by_person = groupby(sorted(standing, key=by_name), by_name)
    wishes = [_wish(baseline, base, list(own), overruled) for _, own in by_person]
    ruling = Ruling(origin, opinions, wishes, base)
    if not any(each.acts for each in wishes):
        return ruling
    own = ruling.own
    if any(each.wanted is None for each in wishes):
        if not any(each.minds_deletion for each in wishes):
            names = tuple(each.name for each in wishes if each.wanted is None)
            return ruling._replace(result=None, authors={EXISTENCE: names})
        every_key = {key for each in wishes for key in each.keys}
        ruling = ruling._replace(result=own.wanted if own else base, contested=every_key)
        return _disputed(baseline, ruling, is_about_deleting=True)
    contested = {key for a, b in combinations(wishes, 2) for key in _contested(baseline, base, a, b)}
    ruling = ruling._replace(contested=contested)
    if base or own or not contested:
        ruling = _joined(baseline, ruling)
    return _disputed(baseline, ruling, is_about_deleting=False) if contested else ruling


def _wish(
    baseline: Baseline, base: LabelObject | None, opinions: list[Opinion], overruled: _Overruled
) -> Wish:
    edits = [each for each in opinions if each.stance is Stance.SETS]
    said = edits[-1] if edits else opinions[0]
    wanted = baseline.read(said.line) if said.line else None if edits else base
    if not wanted:
        return Wish(said, None, set(), set(), acts=bool(edits), minds_deletion=False)
    keeps = [_KEPT_KEYS[each.stance] for each in opinions if each.stance in _KEPT_KEYS]
    kept = set[Key](said.keys).union(*keeps)
    is_own_addition = not base and not (said.name == HERE and said.tags)
    changed = changed_keys(base, wanted) if base or is_own_addition else kept - {EVERY_KEY}
    if base and SHAPE in changed and overlap_of(base, wanted) < SAME_OBJECT:
        kept.add(CLASS)  # It may lie on another object now, of which the others have said nothing.
    lost = overruled.keys(baseline, said, wanted)
    keys = (changed | kept) - lost
    minds = bool(keeps or keys - derived_keys(base or wanted, wanted))
    return Wish(said, wanted, changed - lost, keys, acts=bool(edits), minds_deletion=minds)


def _contested(baseline: Baseline, base: LabelObject | None, first: Wish, second: Wish) -> set[Key]:
    assert first.wanted and second.wanted
    keys = clashing_keys(first.wanted, first.keys, second.wanted, second.keys)
    for doubtful, other in ((first, second), (second, first)):
        if EVERY_KEY in doubtful.keys:
            keys |= other.keys & real_differences(first.wanted, second.wanted)
    if SHAPE not in keys or overlap_of(first.wanted, second.wanted) < AGREEING_IOU:
        return keys
    # Two boxes that are nearly the same agree, unless work on points would go with the one not taken.
    passed_over = second if SHAPE in first.changed else first
    if _has_own_points(baseline, base, passed_over, keys):
        return keys
    return keys - shape_keys(first.wanted, second.wanted)


def _has_own_points(baseline: Baseline, base: LabelObject | None, wish: Wish, among: set[Key]) -> bool:
    """Whether it changes a mask, a polygon or keypoints, beyond moving them along with the box."""
    assert wish.wanted and wish.wanted.box
    box, keys = wish.wanted.box, wish.wanted.keys_of(Role.ATTACHED)
    if box.form in (Form.POLYGON, Form.POSE):
        keys.add(SHAPE)
    keys &= wish.changed & among
    if base and keys:
        with suppress(InputError):
            moved = baseline.labels.changed_line(base.line, baseline.size, bounds=box.bounds)
            keys &= differences(baseline.read(moved), wish.wanted)
    return bool(keys)


def _joined(baseline: Baseline, ruling: Ruling) -> Ruling:
    """With every change that nobody contests. The dataset's own are never taken back."""
    contested, authors = ruling.contested, dict[Key, tuple[str, ...]]()
    # A new object starts as the line of whoever added it. The dataset may only have edited that.
    adders = [each for each in ruling.wishes if not (each.name == HERE and each.said.tags)]
    result = ruling.result or (adders or ruling.wishes)[0].wanted
    for wish in ruling.wishes:
        name, wanted, changed = wish.name, wish.wanted, wish.changed
        assert result and wanted
        keys = changed if name == HERE else changed - contested
        if name != HERE and SHAPE in contested:
            keys -= derived_keys(wanted)
        taken = keys - authors.keys()
        if SHAPE in authors and SHAPE in differences(result, wanted) and SHAPE in changed:
            taken -= shape_keys(result, wanted) | derived_keys(wanted)  # They belong with another box.
        if name == HERE:  # What is disputed stays as the dataset has it.
            taken |= contested
        result = baseline.changed(result, wanted, taken & differences(result, wanted))
        authors |= {key: (*authors.get(key, ()), name) for key in keys if key in taken or key in authors}
    if ruling.origin is None:
        authors[EXISTENCE] = tuple(each.name for each in adders)
    return ruling._replace(result=result, authors=authors)


def _disputed(baseline: Baseline, ruling: Ruling, is_about_deleting: bool) -> Ruling:
    """Each version is the label with that annotator's changes."""
    label, contested, versions = ruling.result, ruling.contested, []
    for wish in ruling.wishes:
        wanted = wish.wanted
        has_a_say = wish.minds_deletion if is_about_deleting else wish.keys & {EVERY_KEY, *contested}
        if wanted and not has_a_say:
            continue
        if label and wanted:
            own = wish.keys if is_about_deleting else wish.changed | contested
            wanted = baseline.changed(label, wanted, own & differences(label, wanted))
        versions.append(Version((wish.name,), wanted))
    shown = label or next(each.wanted for each in versions if each.wanted)
    if not (shown.box and baseline.labels.box_of(shown.line, baseline.size)):
        told = (
            f"{each.names[0] or 'the dataset'} has {each.wanted.in_words(contested or each.wanted.fields)}"
            if each.wanted
            else f"{each.names[0] or 'the dataset'} has removed it"
            for each in versions
        )
        first = shown if ruling.origin is None else None
        return ruling._replace(result=label or first, unsettled=", and ".join(told))
    labelled, key = shown.box.class_id if label else NONE, baseline.dispute_key(ruling.origin)
    return ruling._replace(dispute=Dispute(rounded(shown.box.bounds), labelled, tuple(versions), key, label))
