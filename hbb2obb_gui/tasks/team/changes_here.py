"""What has been done in the dataset itself since the last collection, as one more annotator's opinions.

Whoever changes a field there has seen what was collected for it, and so overrules that. A dispute is ended
only by settling it: a program that edits the label has not seen the versions.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

from hbb2obb_gui.core.boxes import rounded
from hbb2obb_gui.dataset.labels.diff import Step, diff
from hbb2obb_gui.dataset.labels.objects import Key, LabelObject, derived_keys, differences, shape_keys
from hbb2obb_gui.tasks.team.opinions import EVERY_KEY, HERE, Baseline, Opinion, Stance
from hbb2obb_gui.tasks.team.record import Collected
from hbb2obb_gui.tasks.team.rulings import Ruling


def with_changes_here(
    baseline: Baseline,
    record: Collected,
    rulings: list[Ruling],
    open_disputes: Container[int],
    now: list[LabelObject],
    steps: Sequence[Step],
) -> tuple[Collected, dict[int, int]]:
    """The record with the dataset's own edits added, and by origin, where each of its objects is now.

    `rulings` are the record's, and `open_disputes` has the positions of those that wait to be settled.
    """
    if record.is_partly_applied:
        rulings = [_as_written(baseline, each, at in open_disputes) for at, each in enumerate(rulings)]
    shown = [at for at, each in enumerate(rulings) if each.result]
    pairs = diff([each.result for each in rulings if each.result], now, steps)
    found = {shown[pair.old]: pair for pair in pairs if pair.old is not None and pair.new is not None}
    places = {at: pair.new for at, pair in found.items() if pair.new is not None}
    here, overruled = list[Opinion](), list[Opinion]()
    for at, ruling in enumerate(rulings):
        is_open = at in open_disputes
        if at in places:
            opinions, outdated = _edit(baseline, ruling, now[places[at]], is_open, found[at].is_doubtful)
        else:
            opinions, outdated = _deletion(ruling, is_open)
        here += opinions
        overruled += outdated
    added = sorted(set(range(len(now))) - set(places.values()))
    here += [Opinion(HERE, Stance.SETS, None, now[at].line) for at in added]
    # The dataset's own outdated opinions are dropped. Those of the annotators come again with each package.
    gone = {*record.overruled, *overruled}
    outdated = [each for each in (*record.overruled, *overruled) if each.name != HERE]
    standing = [each for each in record.here if each not in gone]
    after = replace(record, here=(*standing, *here), overruled=tuple(dict.fromkeys(outdated)))
    return after, {at: place for at, place in places.items() if rulings[at].origin is not None}


def _as_written(baseline: Baseline, ruling: Ruling, is_open: bool) -> Ruling:
    if own := ruling.own:
        return ruling._replace(result=own.wanted)
    if is_open and ruling.origin is not None:
        return ruling._replace(result=baseline.objects[ruling.origin])
    return ruling


def _deletion(ruling: Ruling, is_open: bool) -> tuple[list[Opinion], list[Opinion]]:
    """The dataset's new opinions on an object that it lacks, and the opinions that they overrule."""
    result, tags = ruling.result, _tags(ruling)
    if not result and (is_open or not ruling.dispute):
        return [], []
    outdated = [each for each in ruling.opinions if each.name == HERE or not is_open]
    if ruling.origin is not None or (result and tags):
        return [Opinion(HERE, Stance.SETS, ruling.origin, tags=tags)], outdated
    if result and result.box:
        return [Opinion(HERE, Stance.DISMISSES, None, dismissed=rounded(result.box.bounds))], outdated
    return [], outdated


def _edit(
    baseline: Baseline, ruling: Ruling, present: LabelObject, is_open: bool, is_doubtful: bool
) -> tuple[list[Opinion], list[Opinion]]:
    """As `_deletion`, for an object that is there."""
    origin, result, own = ruling.origin, ruling.result, ruling.own
    assert result
    keys, is_settled = differences(result, present), bool(ruling.dispute) and not is_open
    if not (keys or is_settled):
        return [], []
    if is_settled:
        keys |= ruling.contested - {EVERY_KEY}
    others, place = [each for each in ruling.wishes if each.name != HERE], shape_keys(result, present)
    if keys & place and any(each.keys & place for each in others):
        keys |= place  # A mask belongs with the box that it was drawn for.
    overruling = keys - derived_keys(result, present) - (ruling.contested if is_open else set())

    outdated = [each for each in ruling.opinions if each.name == HERE and each.stance is Stance.SETS]
    for wish in others:
        if wish.wanted and (lost := wish.keys & overruling):
            outdated.append(wish.said._replace(stance=Stance.SETS, line=wish.wanted.line, keys=_sorted(lost)))
        elif not wish.wanted and is_settled:
            outdated += [each for each in ruling.opinions if each.name == wish.name]

    insisted = keys.union(own.said.keys if own else (), [EVERY_KEY] if is_doubtful else ())
    if origin is not None:
        present = baseline.changed((own and own.wanted) or baseline.objects[origin], present, keys)
    is_own_addition = own and not own.said.tags
    tags = () if is_own_addition else _tags(ruling)
    return [Opinion(HERE, Stance.SETS, origin, present.line, keys=_sorted(insisted), tags=tags)], outdated


def _tags(ruling: Ruling) -> tuple[str, ...]:
    return tuple(sorted({tag for each in ruling.opinions for tag in each.tags}))


def _sorted(keys: set[Key]) -> tuple[Key, ...]:
    return tuple(sorted(keys, key=str))
