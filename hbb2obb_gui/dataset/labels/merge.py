"""The one three-way merge: our changes to an image's labels, made again in somebody else's version."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.geometry import Size
from hbb2obb_gui.dataset.labels.diff import LineEdit, diff, match_objects, may_be_another
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.labels.objects import (
    CLASS,
    SHAPE,
    Key,
    LabelObject,
    Role,
    derived_keys,
    differences,
    is_in_place,
    real_differences,
    says_something,
    shape_keys,
)


class Clash(NamedTuple):
    """An object whose two changes can't both hold. None is a deletion."""

    place: str  # As `Labels.place_of`.
    before: LabelObject | None  # None where both added it.
    ours: LabelObject | None
    theirs: LabelObject | None
    keys: frozenset[Key]  # What the answer decides. The other fields are joined either way.


def merge_edits(
    base: Labels, edits: Sequence[LineEdit], theirs: Labels, size: Size, keep_ours: Mapping[Clash, bool]
) -> tuple[list[LineEdit], list[Clash]]:
    """Our edits of `base` as edits of `theirs`, and the clashes that `keep_ours` doesn't answer."""
    old, mine, other = (each.objects(size) for each in (base, base.edited(edits), theirs))
    pairs = diff(old, mine, base.steps(edits, size))
    origins = {pair.new: pair.old for pair in pairs if pair.new is not None}
    ours = {pair.old: None if pair.new is None else mine[pair.new] for pair in pairs if pair.old is not None}
    changed = {origin: own for origin, own in ours.items() if own != old[origin]}
    lines: dict[int, str | None] = {}  # By position in `theirs`.
    added = {at: mine[at] for at, origin in origins.items() if origin is None}
    places, added_by_both = _places(old, changed, list(added.values()), other)
    revived = set[int | None]()  # The origins of those that they deleted, and that the annotator keeps.
    in_place = {at for origin, at in places.items() if is_in_place(old[origin], other[at])}
    moved, clashes = [each for at, each in enumerate(other) if at not in in_place], []

    def ours_wins(clash: Clash) -> bool:
        if clash not in keep_ours:
            clashes.append(clash)
        return keep_ours.get(clash, False)

    def join(place: str, before: LabelObject | None, own: LabelObject, at: int) -> None:
        keys = changed_keys(before, own)
        clashing = clashing_keys(own, keys, other[at], changed_keys(before, other[at]))
        if before and may_be_another(before, other[at], moved):
            clashing |= keys & real_differences(own, other[at])
        if CLASS in keys and not _can_take_class(theirs, other[at], own, size):
            clashing |= {CLASS} | (other[at].keys_of(Role.ATTACHED) & differences(own, other[at]))
        if clashing and ours_wins(Clash(place, before, own, other[at], frozenset(clashing))):
            keys |= clashing | (derived_keys(own, other[at]) & differences(own, other[at]))
        elif clashing:
            keys -= clashing | derived_keys(own, other[at])
        if other[at] == before and theirs.units == base.units:
            lines[at] = own.line
        else:
            lines[at] = theirs.with_fields(other[at].line, own, keys, size)

    for origin, own in changed.items():
        before, at = old[origin], places.get(origin)
        place = base.place_of(origin) if at is None else theirs.place_of(at)
        if own and at is not None:
            join(place, before, own, at)
        elif own and (keys := real_differences(before, own)):
            if ours_wins(Clash(place, before, own, None, frozenset(keys))):
                revived.add(origin)
        elif not own and at is not None:
            keys = real_differences(before, other[at])
            if base.is_unfinished(before.line):
                keys &= {SHAPE, *before.fields}
            if not keys or ours_wins(Clash(place, before, None, other[at], frozenset(keys))):
                lines[at] = None

    for number, position in enumerate(list(added)):
        if (at := added_by_both.get(number)) is not None:
            join(theirs.place_of(at), None, added.pop(position), at)

    # A line that comes back stands before the one that followed it, and a new one stands last.
    inserted, following = dict[int, list[str]](), len(other)
    for at in reversed(range(len(mine))):
        its_origin = origins[at]
        if at in added or its_origin in revived:
            inserted.setdefault(following, []).append(theirs.adopted(mine[at], size))
        elif its_origin in places:
            following = places[its_origin]
    result = []
    for at in sorted({*lines, *inserted}, reverse=True):  # From the end, so that positions hold.
        if at in lines and lines[at] != other[at].line:
            result.append(LineEdit(at, other[at].line, lines[at]))
        result += [LineEdit(at, None, line) for line in inserted.get(at, ())]
    return result, clashes


def changed_keys(before: LabelObject | None, after: LabelObject) -> set[Key]:
    """Of a new object, all that it states. A default such as `difficult` 0 states nothing."""
    if before:
        return differences(before, after)
    stated = after.keys_of(Role.PLAIN, Role.ATTACHED)
    return {CLASS, SHAPE} | {key for key in stated if says_something(after.fields[key].value)}


def clashing_keys(a: LabelObject, a_keys: set[Key], b: LabelObject, b_keys: set[Key]) -> set[Key]:
    """The fields in which two versions can't both hold, where each insists on its keys."""
    differing = real_differences(a, b)
    a_keys, b_keys = a_keys & differing, b_keys & differing
    clashing = a_keys & b_keys | _nested(a_keys, b_keys) | _nested(b_keys, a_keys)
    # A mask or keypoints fit one box, so they can't be joined with the other's move of it.
    place = shape_keys(a, b) & differing
    if SHAPE in place and a_keys & place and b_keys & place:
        clashing |= place
    return clashing


def _can_take_class(labels: Labels, target: LabelObject, source: LabelObject, size: Size) -> bool:
    """Not if it has keypoints that the source's class lacks."""
    try:
        if target.box and source.box:
            labels.changed_line(target.line, size, class_id=source.box.class_id)
    except InputError:
        return False
    return True


def _nested(outer: Collection[Key], inner: Collection[Key]) -> set[Key]:
    """Where one side made `attributes` a text, say, and the other put a field in it."""
    paths = [[key for key in side if isinstance(key, tuple)] for side in (outer, inner)]
    return {key for a in paths[0] for b in paths[1] if b[: len(a)] == a for key in (a, b)}


def _places(
    old: list[LabelObject],
    changed: Mapping[int, LabelObject | None],
    added: list[LabelObject],
    other: list[LabelObject],
) -> tuple[dict[int, int], dict[int, int]]:
    """Where the old objects are among theirs, and where those that we have added are."""
    # Of two equal objects that each side deleted once, one stays.
    found = match_objects(old, other, None, last=changed)
    # What both sides have put in one place is one object, however far it went.
    wanted = [changed.get(at) or each for at, each in enumerate(old)]
    found = match_objects(wanted + added, other, None, known=found)
    found = match_objects(old, other, known=found)
    places = {at: place for at, place in found.items() if at < len(old)}
    return places, {at - len(old): place for at, place in found.items() if at not in places}
