"""What the annotators' opinions on an object come to: the merge of `dataset/labels`, among any number."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import combinations, groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.boxes import Box, rounded
from hbb2obb_gui.dataset.labels.diff import SAME_OBJECT, match_objects, overlap_of
from hbb2obb_gui.dataset.labels.merge import changed_keys, clashing_keys, shape_keys
from hbb2obb_gui.dataset.labels.objects import (
    CLASS,
    SHAPE,
    Key,
    LabelObject,
    Role,
    derived_keys,
    differences,
)
from hbb2obb_gui.errors import InputError
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.team.opinions import HERE, SAME_NEW_OBJECT_IOU, Ballot, Opinion, Stance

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

    name: str
    wanted: LabelObject | None  # None is no box.
    changed: set[Key]
    keys: set[Key]  # Those that they have changed, or decided to keep.
    acts: bool  # They have edited the label.
    minds_deletion: bool


class Ruling(NamedTuple):
    """For one line of the labels at the split, or for one new object."""

    origin: int | None
    opinions: list[Opinion]
    wishes: list[Wish]
    result: LabelObject | None  # What the label file gets.
    authors: Mapping[Key, tuple[str, ...]] = {}  # By changed key: those who agree on it, the one taken first.
    dispute: Dispute | None = None
    unsettled: str = ""  # Words for a disagreement that no dispute can show, since there is no box to it.


def rulings_of(ballot: Ballot, opinions: Sequence[Opinion]) -> list[Ruling]:
    """One for each line of the split, and then the new objects. The opinions' order plays no part."""
    by_origin = defaultdict(list)
    for each in sorted(opinions, key=attrgetter("name")):
        by_origin[each.origin].append(each)
    old = [_ruling(ballot, at, by_origin[at]) for at in range(len(ballot.objects))]
    return old + [_ruling(ballot, None, group) for group in _new_objects(ballot, by_origin[None])]


def without_false_moves(ballot: Ballot, opinions: Sequence[Opinion]) -> list[Opinion]:
    """A seeming move onto a box that somebody else has added becomes a deletion and an addition."""
    added = [(each.name, ballot.read(each.line)) for each in opinions if each.origin is None and each.line]
    result = []
    for each in opinions:
        if each.origin is not None and each.line:
            moved = ballot.read(each.line)
            nearest = max((overlap_of(moved, other) for name, other in added if name != each.name), default=0)
            if nearest > max(overlap_of(moved, ballot.objects[each.origin]), SAME_NEW_OBJECT_IOU):
                result += [each._replace(line=None), each._replace(origin=None)]
                continue
        result.append(each)
    return result


def _new_objects(ballot: Ballot, opinions: list[Opinion]) -> list[list[Opinion]]:
    """Group the additions and dismissals by the object that they are about."""

    def subject(opinion: Opinion) -> LabelObject:
        if opinion.line:
            return ballot.read(opinion.line)
        return LabelObject.of_box(Box(NONE, np.array(opinion.dismissed)))

    def turn(opinion: Opinion) -> tuple[bool, str]:
        return opinion.stance is Stance.DISMISSES, opinion.name

    groups: list[list[Opinion]] = []
    for (dismisses, _), of_one in groupby(sorted(opinions, key=turn), turn):
        own, least_iou = list(of_one), SAME_NEW_OBJECT_IOU if dismisses else SAME_OBJECT
        # Each package numbers its new objects from the same id.
        found = match_objects(
            list(map(subject, own)), [subject(group[0]) for group in groups], least_iou, by_ids=False
        )
        for at, opinion in enumerate(own):
            if at in found:
                groups[found[at]].append(opinion)
            else:
                groups.append([opinion])
    return groups


def _ruling(ballot: Ballot, origin: int | None, opinions: list[Opinion]) -> Ruling:
    base, by_name = None if origin is None else ballot.objects[origin], attrgetter("name")
    # The dataset's own wish comes first, and so is preferred.
    wishes = [_wish(ballot, base, list(own)) for _, own in groupby(sorted(opinions, key=by_name), by_name)]
    ruling = Ruling(origin, opinions, wishes, base)
    if not any(each.acts for each in wishes):
        return ruling
    own = next((each for each in wishes if each.name == HERE and each.acts), None)
    if any(each.wanted is None for each in wishes):
        if not any(each.minds_deletion for each in wishes):
            names = tuple(each.name for each in wishes if each.wanted is None)
            return ruling._replace(result=None, authors={EXISTENCE: names})
        return _disputed(ballot, ruling._replace(result=own.wanted if own else base), set())
    contested = {key for a, b in combinations(wishes, 2) for key in _contested(ballot, base, a, b)}
    if base or own or not contested:
        ruling = _joined(ballot, ruling, contested)
    if not base and not any(each.stance is Stance.SETS for each in opinions):
        return ruling._replace(unsettled="its annotator has removed an object that has been changed here")
    return _disputed(ballot, ruling, contested) if contested else ruling


def _wish(ballot: Ballot, base: LabelObject | None, opinions: list[Opinion]) -> Wish:
    name, edits = (
        opinions[0].name,
        [each for each in opinions if each.stance in (Stance.SETS, Stance.ANNOTATES)],
    )
    keeps = [_KEPT_KEYS[each.stance] for each in opinions if each.stance in _KEPT_KEYS]
    kept = set[Key]().union(*keeps)
    if not edits:
        return Wish(name, base, set(), kept, acts=False, minds_deletion=bool(keeps))
    if not (line := edits[-1].line):
        return Wish(name, None, set(), set(), acts=True, minds_deletion=False)
    wanted = ballot.read(line)
    changed = changed_keys(base, wanted)
    if edits[-1].stance is Stance.ANNOTATES:
        changed -= {CLASS, *shape_keys(wanted)}
    if base and SHAPE in changed and overlap_of(base, wanted) < SAME_OBJECT:
        kept.add(CLASS)  # It may lie on another object now, of which the others have said nothing.
    minds = bool(keeps or not base or changed - derived_keys(base, wanted))
    return Wish(name, wanted, changed, changed | kept, acts=True, minds_deletion=minds)


def _contested(ballot: Ballot, base: LabelObject | None, first: Wish, second: Wish) -> set[Key]:
    assert first.wanted and second.wanted
    keys = clashing_keys(first.wanted, first.keys, second.wanted, second.keys)
    if SHAPE not in keys or overlap_of(first.wanted, second.wanted) < AGREEING_IOU:
        return keys
    # Two boxes that are nearly the same agree, unless a mask or keypoints would go with the one not taken.
    passed_over = second if SHAPE in first.changed else first
    assert passed_over.wanted and passed_over.wanted.box
    attached = passed_over.changed & passed_over.wanted.keys_of(Role.ATTACHED)
    if base and attached:
        with suppress(InputError):
            moved = ballot.base.changed_line(base.line, ballot.size, bounds=passed_over.wanted.box.bounds)
            attached &= differences(ballot.read(moved), passed_over.wanted)
    return keys if attached & keys else keys - shape_keys(first.wanted, second.wanted)


def _joined(ballot: Ballot, ruling: Ruling, contested: set[Key]) -> Ruling:
    """With every change that nobody contests. The dataset's own are never taken back."""
    result, authors = ruling.result, dict[Key, tuple[str, ...]]()
    for name, wanted, changed, *_ in ruling.wishes:
        assert wanted
        result = result or wanted
        keys = changed if name == HERE else changed - contested
        if name != HERE and SHAPE in contested:
            keys -= derived_keys(wanted)
        taken = keys - authors.keys()
        if SHAPE in authors and SHAPE in differences(result, wanted) and SHAPE in changed:
            taken -= shape_keys(result, wanted) | derived_keys(wanted)  # They belong with another box.
        result = ballot.changed(result, wanted, taken & differences(result, wanted))
        authors |= {key: (*authors.get(key, ()), name) for key in keys if key in taken or key in authors}
    if ruling.origin is None:
        authors[EXISTENCE] = authors.get(SHAPE, ())
    return ruling._replace(result=result, authors=authors)


def _disputed(ballot: Ballot, ruling: Ruling, contested: set[Key]) -> Ruling:
    """Each version is the label with that annotator's changes."""
    label, versions = ruling.result, []
    for name, wanted, changed, keys, acts, minds_deletion in ruling.wishes:
        if wanted and not (keys & contested if contested else acts or minds_deletion):
            continue
        if label and wanted:
            own = changed | contested if contested else differences(label, wanted)
            wanted = ballot.changed(label, wanted, own & differences(label, wanted))
        versions.append(Version((name,), wanted))
    shown = label or next(each.wanted for each in versions if each.wanted)
    if not (shown.box and ballot.base.box_of(shown.line, ballot.size)):
        told = (
            f"{each.names[0] or 'the dataset'} has {each.wanted.in_words(contested or each.wanted.fields)}"
            if each.wanted
            else f"{each.names[0] or 'the dataset'} has removed it"
            for each in versions
        )
        first = shown if ruling.origin is None else None
        return ruling._replace(result=label or first, unsettled=", and ".join(told))
    labelled = shown.box.class_id if label else NONE
    key = f"{ballot.split}-{ruling.origin}"
    return ruling._replace(dispute=Dispute(rounded(shown.box.bounds), labelled, tuple(versions), key, label))
