"""Join annotators' work on one image with what the dataset has now.

The result is worked out anew from every voice so far, so it doesn't depend on who came first.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

from hbb2obb_gui.boxes import Bounds, rounded
from hbb2obb_gui.findings.disputes import Dispute
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.image_review import at_same_place
from hbb2obb_gui.review.reconcile import LabelLine, pair_lines
from hbb2obb_gui.review.stored_disputes import version_decisions, versions_among
from hbb2obb_gui.store.changes import Decision, LineEdit, Verdict
from hbb2obb_gui.team.opinions import HERE, Ballot, Opinion, Ruling, Stance, in_form_of
from hbb2obb_gui.team.package import Original
from hbb2obb_gui.team.record import Collected, Voice


class Joined(NamedTuple):
    document: Document
    record: Collected
    edits: list[tuple[str, LineEdit]]  # With their annotators. One by HERE takes an earlier edit back.
    disputes: list[Dispute]  # The new ones.


def join(
    document: Document,
    ballot: Ballot,
    original: Original,
    record: Collected,
    voices: dict[str, Voice],
    home: str,
    edits: Sequence[LineEdit],
) -> Joined:
    """Apply `voices`, which replace the same annotators' earlier ones in `record`, to the document.

    `home` names the dataset's own version in a dispute, and `edits` are those in the dataset's journal.
    """
    now, before = ballot.lines_in(document.labels), _rulings(ballot, record)
    collected = {each for voice in record.voices.values() for each in voice.added}
    own = [each for each in document.decisions if each not in collected and each not in original.decisions]
    after, places = _with_changes_here(ballot, record, before, now, document.decisions, edits)
    here = tuple(dict.fromkeys([*after.here, *ballot.stances(HERE, document, own)]))
    after = replace(after, here=here, voices=record.voices | voices)
    rulings = _rulings(ballot, after)

    name = next((each.author for each in reversed(own) if each.time and each.author), home)
    name += " (here)" * (name in after.voices)
    old, new = ([_named(each.dispute, name) for each in side if each.dispute] for side in (before, rulings))
    shown = {each for dispute in old for each in versions_among(document.decisions, dispute)}
    decisions = _decisions(
        [each for each in document.decisions if each not in shown], original, record, after
    )
    decisions += [each for dispute in new for each in version_decisions(dispute)]

    lines = _lines(document, now, places, rulings)
    was_there = document.exists and not record.made_file
    is_wanted = any(each.made_file for each in after.voices.values()) and not new
    exists = document.labels.holds_anything(lines) or was_there or is_wanted
    joined = replace(
        document, labels=document.labels.with_lines(lines), exists=exists, decisions=tuple(decisions)
    )
    after = replace(
        after,
        made_file=exists and not was_there,
        credits=_credits(ballot, rulings),
        agreement=_agreement(ballot, after),
    )
    fresh = [each for each in new if (each.place, each.key) not in {(was.place, was.key) for was in old}]
    return Joined(joined, after, _edits(ballot, now, places, rulings, ballot.lines_in(joined.labels)), fresh)


def _rulings(ballot: Ballot, record: Collected) -> list[Ruling]:
    opinions = ballot.without_false_moves(
        [*record.here, *(each for voice in record.voices.values() for each in voice.opinions)]
    )
    overruled = set(record.overruled)
    return ballot.rulings([each for each in opinions if each not in overruled])


def _with_changes_here(
    ballot: Ballot,
    record: Collected,
    before: list[Ruling],
    now: list[LabelLine],
    decisions: Sequence[Decision],
    edits: Sequence[LineEdit],
) -> tuple[Collected, dict[int, Ruling]]:
    """The record with the dataset's own edits added, and the ruling that each present line comes from.

    Whoever changed an object in the dataset has seen what was collected for it, and so overrules that.
    """
    shown = [at for at, each in enumerate(before) if each.line]
    same, altered = (
        {shown[old]: new for old, new in pairs.items()}
        for pairs in ballot.pair([each.line for each in before if each.line], now, edits)
    )
    places, here, overruled = same | altered, list[Opinion](), list(record.overruled)
    for at, ruling in enumerate(before):
        line = now[places[at]] if at in places else None
        is_edited = bool(ruling.line) and at not in same
        if line and ruling.line and set(ruling.names) <= {HERE}:
            is_edited |= ballot.differs_in_details(ruling.line, line)
        if is_edited or (ruling.dispute and not versions_among(decisions, ruling.dispute)):
            overruled += ruling.opinions
            if line or ruling.origin is not None:
                here.append(Opinion(HERE, Stance.SETS, ruling.origin, line and line.text))
            elif ruling.line and ruling.line.box:
                here.append(Opinion(HERE, Stance.DISMISSES, None, dismissed=rounded(ruling.line.box.bounds)))
    here += [
        Opinion(HERE, Stance.SETS, None, now[at].text)
        for at in sorted(set(range(len(now))) - set(places.values()))
    ]
    kept = [each for each in record.here if each not in here]
    after = replace(
        record, here=(*kept, *here), overruled=tuple(each for each in overruled if each not in here)
    )
    return after, {new: before[old] for old, new in places.items()}


def _lines(
    document: Document, now: list[LabelLine], places: dict[int, Ruling], rulings: list[Ruling]
) -> list[str]:
    """The file's lines. Each stays as and where it is unless its ruling has changed; new ones come last."""
    texts = {line.text: text for line, text in zip(now, document.labels.lines, strict=True)}
    for at, ruling in places.items():
        if ruling.line and ruling.line.means(now[at]):
            texts.setdefault(ruling.line.text, document.labels.lines[at])
    new = [(each, each.line) for each in rulings if each.origin is None and each.line]
    own = Counter(
        line.text for each, line in new if any(o.name == HERE and o.line == line.text for o in each.opinions)
    )
    left, placed = own.copy(), list[tuple[int | None, LabelLine]]()
    for at, line in enumerate(now):
        earlier = places.get(at)
        if earlier and earlier.origin is not None:
            placed += [(earlier.origin, each) for each in [rulings[earlier.origin].line] if each]
        elif left[text := line.text] or (earlier and earlier.line and left[text := earlier.line.text]):
            left[text] -= 1
            placed.append((None, line))
    present = {origin for origin, _ in placed}
    for origin, _, returning, *_ in rulings:
        if origin is not None and returning and origin not in present:
            earlier_places = (
                at + 1 for at, (other, _) in enumerate(placed) if other is not None and other < origin
            )
            placed.insert(max(earlier_places, default=0), (origin, returning))
    rest = sorted((line for _, line in new if left[line.text] or not own[line.text]), key=_by_place)
    return [
        texts.get(each.text) or in_form_of(each, document.labels, document.size)
        for each in (*(line for _, line in placed), *rest)
    ]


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


def _edits(
    ballot: Ballot,
    now: list[LabelLine],
    places: dict[int, Ruling],
    rulings: list[Ruling],
    after: list[LabelLine],
) -> list[tuple[str, LineEdit]]:
    """The journal's edits, one for each object. Each has its line's old position, or else its new one."""
    numbers = {each.text: at for lines in (after, now) for at, each in enumerate(lines)}
    at_origin = {each.origin: at for at, each in places.items() if each.origin is not None}
    steps: list[tuple[tuple[str, ...], LabelLine | None, LabelLine | None]] = []
    for origin, base in enumerate(ballot.lines):
        old, new = now[at_origin[origin]] if origin in at_origin else None, rulings[origin].line
        if new and not old:
            steps.append(((), None, old := base))
        steps.append((rulings[origin].names, old, new))
    olds = [now[at] for at in sorted(set(range(len(now))) - set(at_origin.values()))]
    news = [(each.names, each.line) for each in rulings if each.origin is None and each.line]
    same, _ = pair_lines(olds, [line for _, line in news])
    steps += [((), old, None) for at, old in enumerate(olds) if at not in same]
    steps += [(names, None, new) for at, (names, new) in enumerate(news) if at not in same.values()]
    return [
        (
            (*names, HERE)[0],
            LineEdit(numbers.get(line.text, 0), old.text if old else None, new.text if new else None),
        )
        for names, old, new in steps
        if (line := old or new) and not (old and new and old.means(new))
    ]


def _credits(ballot: Ballot, rulings: list[Ruling]) -> tuple[tuple[Bounds, tuple[str, ...]], ...]:
    lines = ((each.line or ballot.lines[each.origin or 0], each.names) for each in rulings if each.names)
    return tuple((rounded(line.box.bounds), names) for line, names in lines if line.box and HERE not in names)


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


def _by_place(line: LabelLine) -> tuple[list[float], str]:
    return line.box.bounds.tolist() if line.box else [], line.text
