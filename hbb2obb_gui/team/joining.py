"""Join annotators' work on one image with what the dataset has now.

The result is worked out anew from every voice so far, so it doesn't depend on who came first.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

from hbb2obb_gui.boxes import rounded
from hbb2obb_gui.dataset.labels.diff import LineEdit, Step, diff, match_objects
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.dataset.labels.merge import shape_keys
from hbb2obb_gui.dataset.labels.objects import (
    CLASS,
    SHAPE,
    FieldPath,
    Key,
    LabelObject,
    differences,
    real_differences,
)
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.findings.disputes import Dispute
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.image_review import at_same_place
from hbb2obb_gui.review.stored_disputes import version_decisions, versions_among
from hbb2obb_gui.store.changes import EDITED_BOX, WHOLE_IMAGE, Decision, Verdict
from hbb2obb_gui.team.opinions import HERE, Ballot, Opinion, Stance
from hbb2obb_gui.team.package import Original
from hbb2obb_gui.team.record import Collected, Credit, Voice
from hbb2obb_gui.team.rulings import EXISTENCE, Ruling, rulings_of, without_false_moves


class Joined(NamedTuple):
    document: Document
    record: Collected
    edits: list[tuple[str, LineEdit]]  # With their annotators. One by HERE takes an earlier edit back.
    disputes: list[Dispute]  # The new ones.
    unsettled: list[str]  # The new disagreements that no dispute can show. Each has become a flag.


def join(
    document: Document,
    ballot: Ballot,
    original: Original,
    record: Collected,
    voices: dict[str, Voice],
    home: str,
    steps: Sequence[Step],
) -> Joined:
    """Apply `voices`, which replace the same annotators' earlier ones in `record`, to the document.

    `home` names the dataset's own version in a dispute. `steps` are its edits since the last collection.
    """
    now, before = ballot.objects_in(document.labels), _rulings(ballot, record)
    collected = {each for voice in record.voices.values() for each in voice.added}
    own = [each for each in document.decisions if each not in collected and each not in original.decisions]
    after, places = _with_changes_here(ballot, record, before, now, document.decisions, steps)
    standing = [each for each in after.here if each not in after.overruled]
    here = tuple(dict.fromkeys([*after.here, *ballot.stances(HERE, document, own, standing)]))
    after = replace(after, here=here, voices=record.voices | voices)
    rulings = _rulings(ballot, after)

    name = next((each.author for each in reversed(own) if each.time and each.author), home)
    if name in after.voices:
        name += " (here)"
    old, new = ([_named(each.dispute, name) for each in side if each.dispute] for side in (before, rulings))
    shown = {each for dispute in old for each in versions_among(document.decisions, dispute)}
    decisions = _decisions(
        [each for each in document.decisions if each not in shown], original, record, after
    )
    decisions += [each for dispute in new for each in version_decisions(dispute)]

    lines, edits = _lines(document.labels, ballot, now, places, rulings)
    labels, unsettled = _with_image_fields(document.labels.with_lines(lines), ballot, record, voices)
    told = {each.unsettled for each in before}
    unsettled += [each.unsettled for each in rulings if each.unsettled and each.unsettled not in told]
    decisions += [Decision(EDITED_BOX, Verdict.FLAG, WHOLE_IMAGE, NONE, each) for each in unsettled]

    was_there = document.exists and not record.made_file
    is_wanted = any(each.made_file for each in after.voices.values()) and not new
    exists = labels.holds_anything(lines) or was_there or is_wanted
    joined = replace(document, labels=labels, exists=exists, decisions=tuple(decisions))
    after = replace(
        after,
        made_file=exists and not was_there,
        credits=tuple(_credits(ballot, rulings)),
        agreement=_agreement(ballot, after),
    )
    fresh = [each for each in new if (each.place, each.key) not in {(was.place, was.key) for was in old}]
    return Joined(joined, after, edits, fresh, unsettled)


def _rulings(ballot: Ballot, record: Collected) -> list[Ruling]:
    said = [*record.here, *(each for voice in record.voices.values() for each in voice.opinions)]
    opinions, overruled = without_false_moves(ballot, said), set(record.overruled)
    # A decision to keep an object is about its annotator's own version, and falls with that.
    fallen = {
        (each.name, each.origin)
        for each in overruled.intersection(opinions)
        if each.stance is Stance.SETS and each.name != HERE and each.origin is not None
    }
    return rulings_of(
        ballot,
        [each for each in opinions if each not in overruled and (each.name, each.origin) not in fallen],
    )


def _with_changes_here(
    ballot: Ballot,
    record: Collected,
    before: list[Ruling],
    now: list[LabelObject],
    decisions: Sequence[Decision],
    steps: Sequence[Step],
) -> tuple[Collected, dict[int, int]]:
    """The record with the dataset's own edits added, and by origin, where each of its objects is now."""
    shown = [at for at, each in enumerate(before) if each.result]
    pairs = diff([each.result for each in before if each.result], now, steps)
    places = {shown[pair.old]: pair.new for pair in pairs if pair.old is not None and pair.new is not None}
    here, overruled = list[Opinion](), list(record.overruled)
    for at, ruling in enumerate(before):
        is_settled = bool(ruling.dispute and not versions_among(decisions, ruling.dispute))
        opinions, outdated = _change_here(
            ballot, ruling, now[places[at]] if at in places else None, is_settled
        )
        here += opinions
        overruled += outdated
    added = sorted(set(range(len(now))) - set(places.values()))
    here += [Opinion(HERE, Stance.SETS, None, now[at].line) for at in added]
    kept = [each for each in record.here if each not in here]
    after = replace(
        record, here=(*kept, *here), overruled=tuple(each for each in overruled if each not in here)
    )
    return after, {at: place for at, place in places.items() if before[at].origin is not None}


def _change_here(
    ballot: Ballot, ruling: Ruling, present: LabelObject | None, is_settled: bool
) -> tuple[list[Opinion], list[Opinion]]:
    """The dataset's new opinions on one object, and the opinions that they overrule.

    Whoever changed a field in the dataset has seen what was collected for it, and so overrules that.
    """
    origin, result = ruling.origin, ruling.result
    if not present:
        if not (result or is_settled):
            return [], []
        if origin is not None:
            return [Opinion(HERE, Stance.SETS, origin)], ruling.opinions
        dismissed = [rounded(result.box.bounds)] if result and result.box else []
        return [Opinion(HERE, Stance.DISMISSES, None, dismissed=each) for each in dismissed], ruling.opinions
    assert result
    keys = differences(result, present)
    if not (keys or is_settled):
        return [], []
    own = next((each for each in ruling.wishes if each.name == HERE and each.acts), None)
    theirs = {key for each in ruling.wishes if each.name != HERE for key in each.keys}
    if theirs & shape_keys(result, present):
        theirs |= shape_keys(result, present)
    if is_settled or real_differences(result, present) & theirs:
        opinions = [Opinion(HERE, Stance.SETS, origin, present.line)]
        if origin is not None:  # Taking a change back is a decision too.
            stances = {CLASS: Stance.KEEPS_CLASS, SHAPE: Stance.KEEPS_PLACE}
            opinions += [Opinion(HERE, stance, origin) for key, stance in stances.items() if key in keys]
        return opinions, ruling.opinions
    edits = [each for each in ruling.opinions if each.name == HERE and each.line]
    if origin is None:
        return [Opinion(HERE, edits[-1].stance if edits else Stance.ANNOTATES, None, present.line)], edits
    start = (own and own.wanted) or ballot.objects[origin]
    return [Opinion(HERE, Stance.SETS, origin, ballot.changed(start, present, keys).line)], edits


def _lines(
    labels: Labels, ballot: Ballot, now: list[LabelObject], places: dict[int, int], rulings: list[Ruling]
) -> tuple[list[str], list[tuple[str, LineEdit]]]:
    """The file's lines, and the journal's edits that lead to them: one for each object and annotator."""
    lines, edits = list[str](), list[tuple[str, LineEdit]]()
    rows = _in_order(now, places, rulings)
    origins = {at: origin for origin, at in places.items()}
    for gone in sorted(set(range(len(now))) - {at for at, _ in rows}):
        names = rulings[origins[gone]].authors.get(EXISTENCE, ()) if gone in origins else ()
        edits.append(((*names, HERE)[0], LineEdit(gone, labels.lines[gone], None)))
    for at, ruling in rows:
        assert ruling.result
        position = len(lines) if at is None else at
        if at is None:
            present = ruling.result if ruling.origin is None else ballot.objects[ruling.origin]
            line = labels.adopted(present, ballot.size)
            edits.append(((*ruling.authors.get(EXISTENCE, ()), HERE)[0], LineEdit(position, None, line)))
        else:
            present, line = now[at], labels.lines[at]
        by_author: dict[str, list[Key]] = {}
        for key in sorted(differences(present, ruling.result), key=lambda key: (key != SHAPE, str(key))):
            by_author.setdefault(ruling.authors.get(key, (HERE,))[0], []).append(key)
        for name, keys in by_author.items():
            old, line = line, labels.with_fields(line, ruling.result, keys, ballot.size)
            if line != old:
                edits.append((name, LineEdit(position, old, line)))
        lines.append(line)
    return lines, edits


def _in_order(
    now: list[LabelObject], places: dict[int, int], rulings: list[Ruling]
) -> list[tuple[int | None, Ruling]]:
    """The rulings that give a line, each with its present position. Collected objects come last."""
    taken = set(places.values())
    new = [each for each in rulings if each.origin is None and each.result]
    spare = [None if at in taken else each for at, each in enumerate(now)]
    found = match_objects([each.result for each in new], spare, by_ids=False)
    staying = {at: rulings[origin] for origin, at in places.items() if rulings[origin].result}
    collected = []
    for number, ruling in enumerate(new):
        if number in found and HERE in ruling.authors.get(EXISTENCE, (HERE,)):
            staying[found[number]] = ruling
        else:
            collected.append((found.get(number), ruling))
    rows: list[tuple[int | None, Ruling]] = [(at, staying[at]) for at in sorted(staying)]
    for ruling in rulings:
        if ruling.origin is not None and ruling.result and ruling.origin not in places:  # It comes back.
            earlier = (
                at + 1
                for at, (_, other) in enumerate(rows)
                if other.origin is not None and other.origin < ruling.origin
            )
            rows.insert(max(earlier, default=0), (None, ruling))
    return rows + sorted(collected, key=lambda row: _by_place(row[1]))


def _with_image_fields(
    labels: Labels, ballot: Ballot, record: Collected, voices: Mapping[str, Voice]
) -> tuple[Labels, list[str]]:
    """Also gives words for the fields that somebody else has set otherwise. Those stay as they are."""
    unsettled = []
    at_split: dict[Key, Any] = {path: each.value for path, each in ballot.base.image_fields.items()}
    for name, voice in sorted(voices.items()):
        earlier, latest = (dict(each.image_fields) for each in (record.voices.get(name, Voice()), voice))
        changes: dict[FieldPath, Any] = {}
        for path in earlier | latest:
            had, wants = (each.get(path, at_split.get(path)) for each in (earlier, latest))
            present = labels.image_fields[path].value if path in labels.image_fields else None
            if present == had != wants:
                changes[path] = wants
            elif wants not in (had, present):
                unsettled.append(f"{name} has {'.'.join(path)} {wants!r}, but {present!r} stays")
        if changes:
            labels = labels.with_image_fields(changes)
    return labels, unsettled


def _decisions(
    present: list[Decision], original: Original, before: Collected, after: Collected
) -> list[Decision]:
    """The joined decisions, by time and with open flags last, since the latest about a finding applies."""
    had, has = (
        [each for _, voice in sorted(r.voices.items()) for each in voice.added] for r in (before, after)
    )
    gone = set(had).difference(has).union(*(voice.removed for voice in after.voices.values()))
    decisions = [each for each in present if each not in gone] + [each for each in has if each not in had]
    later = [each for each in decisions if each not in original.decisions]
    whose = {each: name for name, voice in after.voices.items() for each in voice.added}

    def is_open_flag(flag: Decision) -> bool:
        """Only somebody who could see a flag closes it: its annotator, or one working in the dataset."""
        return flag.verdict is Verdict.FLAG and not any(
            each.verdict.settles and whose.get(each) in (None, whose.get(flag)) and at_same_place(each, flag)
            for each in later[later.index(flag) :]
        )

    in_order = sorted(later, key=lambda each: (is_open_flag(each), each.time or 0, each.author))
    return [each for each in decisions if each in original.decisions] + in_order


def _credits(ballot: Ballot, rulings: list[Ruling]) -> Iterator[Credit]:
    for ruling in rulings:
        subject = ruling.result or (None if ruling.origin is None else ballot.objects[ruling.origin])
        for key in (EXISTENCE, CLASS, SHAPE):
            names = ruling.authors.get(key)
            if subject and subject.box and names and HERE not in names:
                yield Credit(rounded(subject.box.bounds), names, key)


def _agreement(ballot: Ballot, record: Collected) -> tuple[tuple[str, str, int, int], ...]:
    pairs = []
    for names in combinations(sorted(record.voices), 2):
        rulings = _rulings(ballot, Collected({name: record.voices[name] for name in names}))
        both = [each for each in rulings if len({opinion.name for opinion in each.opinions}) == 2]
        pairs.append((*names, len(both), sum(not each.dispute for each in both)))
    return tuple(pairs)


def _named(dispute: Dispute, home: str) -> Dispute:
    versions = (each._replace(names=(home,)) if each.names == (HERE,) else each for each in dispute.versions)
    return dispute._replace(versions=tuple(versions))


def _by_place(ruling: Ruling) -> tuple[list[float], str]:
    assert ruling.result
    box = ruling.result.box
    return box.bounds.tolist() if box else [], ruling.result.line
