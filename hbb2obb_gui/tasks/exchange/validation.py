"""Hold out whole scenes for validation, from the datasets that have no val split."""

from dataclasses import replace

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Indices, Mask
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.folders import naturally_sorted
from hbb2obb_gui.dataset.folds import UNASSIGNED, group_totals, share_out_groups, stretches
from hbb2obb_gui.dataset.formats.collection import Collection, LabelledImage
from hbb2obb_gui.dataset.frames import Frames
from hbb2obb_gui.dataset.scenes import Scenes, find_scenes

_TRAIN, _VAL = 0, 1
_LEAST_OF_SHARE = 0.25  # If whole scenes give less of the wanted share than this, the long ones are cut.
_MOST_OF_SHARE = 1.5  # If stretches give more than this, shorter ones are tried.
_SHORTEST_VIDEO = 20  # With fewer images, near-identical ones are never parted.


def with_validation(collection: Collection, share: float, frames: Frames, progress: Progress) -> Collection:
    """Moves about `share` of each such dataset's images to val. The same images give the same split."""
    items = [item for item in collection.items if item.image and item.split in ("", "train", "val")]
    items = _in_name_order(items)
    have_val = {item.source for item in items if item.split == "val" and item.labelled}
    free = np.array([item.source not in have_val and item.split != "val" for item in items], bool)
    if not share or not free.any():
        return collection
    levels = find_scenes([item.image for item in items if item.image], frames, progress)
    stated_val = np.array([item.split == "val" for item in items]) & ~free
    # In a merge, an image takes the side that its likeness has in a dataset with a val split. The closest
    # likeness decides, since that split may part a scene.
    held_out, is_open = np.zeros(len(items), bool), free.copy()
    for groups in levels:
        in_train, in_val = np.isin(groups, groups[~free & ~stated_val]), np.isin(groups, groups[stated_val])
        held_out |= is_open & in_val & ~in_train
        is_open &= ~in_train & ~in_val
    classes = np.unique(np.concatenate([item.boxes.classes for item in items]))
    counts = np.zeros((len(items), len(classes)), np.intp)
    for row, item in zip(counts, items, strict=True):
        np.add.at(row, np.searchsorted(classes, item.boxes.classes), 1)
    if is_open.any():
        held_out[is_open] = _choose(Scenes(*(each[is_open] for each in levels)), counts[is_open], share)
    if not held_out.any():
        collection.notes.say(
            "Of the images with no val split, too few are distinct to hold any out and keep every "
            "class in train."
        )
        return collection
    _note_split(
        collection, levels.scenes[free], held_out[free], classes[~counts[held_out | stated_val].any(axis=0)]
    )
    splits = {id(items[at]): "val" if held_out[at] else "train" for at in np.flatnonzero(free)}
    moved = [replace(item, split=splits.get(id(item), item.split)) for item in collection.items]
    return replace(collection, items=moved)


def _in_name_order(items: list[LabelledImage]) -> list[LabelledImage]:
    """Neither the order of a file's entries nor that of the merged datasets may change the split."""
    names = [f"{item.source}/{item.split}/{item.name}" for item in items]
    rank = {name: place for place, name in enumerate(naturally_sorted(names))}
    return [items[at] for at in sorted(range(len(items)), key=lambda at: rank[names[at]])]


def _choose(levels: Scenes, counts: Indices, share: float) -> Mask:
    """Which images to hold out: whole scenes if that gives enough, else stretches of the long ones."""
    whole = _held_out(levels.scenes, counts, share)
    if whole.mean() >= _LEAST_OF_SHARE * share:
        return whole
    # Every cut puts neighbours on two sides, so more are made only where they give a better val.
    fewest = round(1 / min(share, 1 - share))
    choices = [whole] + [_held_out(_cut(levels, fewest * each), counts, share) for each in (1, 2, 4)]

    def merit(held: Mask) -> tuple[bool, int, bool]:
        classes = int(np.count_nonzero(counts[held].sum(axis=0)))
        return held.mean() >= _LEAST_OF_SHARE * share, classes, held.mean() <= _MOST_OF_SHARE * share

    return max(choices, key=merit)


def _cut(levels: Scenes, count: int) -> Indices:
    """The scenes, each cut into `count` stretches in name order, or as many as it has distinct images."""
    groups = levels.near_identical.copy()
    for scene in np.flatnonzero(np.bincount(levels.scenes) > min(count, _SHORTEST_VIDEO - 1)):
        images = np.flatnonzero(levels.scenes == scene)
        is_long = len(np.unique(levels.pictures[images])) >= _SHORTEST_VIDEO
        inseparable = (levels.pictures if is_long else levels.near_identical)[images]
        _, firsts, picture = np.unique(inseparable, return_index=True, return_inverse=True)
        stretch = stretches(np.isin(np.arange(len(images)), firsts), count)
        groups[images] = groups.max() + 1 + stretch[firsts[picture]]  # Copies follow the first of them.
    return groups


def _held_out(groups: Indices, counts: Indices, share: float) -> Mask:
    groups = np.unique(groups, return_inverse=True)[1]
    totals = group_totals(groups, counts[:, counts.any(axis=0)])
    room = np.ceil(max(share, 1 / 2) * len(groups))
    sides = _with_each_class_on_both_sides(totals, share * len(groups), room)
    if _VAL not in sides:  # It would have no boxes.
        return np.zeros(len(groups), bool)
    shares = totals / totals.sum(axis=0)
    shares[:, -1] *= np.sqrt(shares.shape[1] - 1)  # The number of images weighs as much as all the classes.
    return np.asarray(share_out_groups(shares, sides, np.array([1 - share, share]))[groups] == _VAL)


def _with_each_class_on_both_sides(totals: Floats, wanted: float, room: float) -> Indices:
    """Sides for just enough groups that each class is in train and, if it can be, in val.

    Val should have `wanted` images in the end. It gets no more than `room` here.
    """
    has, sizes = totals[:, :-1] > 0, totals[:, -1]
    sides = np.full(len(totals), UNASSIGNED)
    unassigned, present = has.sum(axis=0), np.zeros((2, has.shape[1]), bool)
    waiting = set(range(has.shape[1]))
    while waiting:
        # The class with the fewest choices goes first, before other classes take them away.
        class_id = min(waiting, key=lambda each: (unassigned[each], each))
        waiting.remove(class_id)
        for side in (_TRAIN, _VAL):
            options = np.flatnonzero(has[:, class_id] & (sides == UNASSIGNED))
            if present[side, class_id] or not len(options):
                continue
            if side == _TRAIN:
                fits_in_val = sizes[options] <= room
                group = options[np.lexsort((-totals[options, class_id] * sizes[options], fits_in_val))[0]]
            else:
                taken = sizes[sides == _VAL].sum()
                # Train must keep every class, so a class's last group stays there.
                is_last = has[options][:, ~present[_TRAIN] & (unassigned == 1)].any(axis=1)
                options = options[~is_last & (taken + sizes[options] <= room)]
                if not len(options):
                    continue
                excess = np.maximum(taken + sizes[options] - np.ceil(wanted), 0)
                gain = has[options][:, ~present[_VAL]].sum(axis=1)
                # The last of equals is taken, since the end of a video borders on only one other stretch.
                group = options[np.lexsort((-excess, gain))[-1]]
            sides[group] = side
            present[side] |= has[group]
            unassigned -= has[group]
    return sides


def _note_split(collection: Collection, scenes: Indices, held_out: Mask, absent: Indices) -> None:
    notes = collection.notes
    notes.say(f"Of {len(held_out):,} images that had no val split, {held_out.sum():,} went to val.")
    if parted := len(np.intersect1d(scenes[held_out], scenes[~held_out])):
        notes.say(
            f"{counted(parted, 'scene was', 'scenes were')} cut into stretches, in name order, since "
            "there are too few to keep them whole. Val resembles train, so its scores will be too kind."
        )
    if len(absent):
        names = listed([collection.names[each] for each in absent], 10)
        notes.say(f"These classes are in too few scenes to be in val too: {names}.")
