"""What the review has come to: the boxes that differ from the originals, and the decisions that stand."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from hbb2obb_gui.boxes import Bounds, Box, rounded, same_shape
from hbb2obb_gui.dataset.whole_files import parts_of
from hbb2obb_gui.errors import InputError, ReviewError
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.progress import Progress, tracked
from hbb2obb_gui.review.batch import numbering, remapped_ids
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.image_review import open_flags
from hbb2obb_gui.review.reconcile import LabelLine, lines_of, pair_lines
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.stored_fits import conversions_of
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.changes import ANSWER, IMAGE, LEFT_OUT, Decision, LineEdit, OperationKind, Verdict
from hbb2obb_gui.store.history import ORIGINALS
from hbb2obb_gui.team.record import COLLECTED_FROM, COLLECTING, Collected, records_of

ACTIONS = "added", "deleted", "reclassed", "moved"
_KINDS = {kind.key for kind in Kind}


class Fix(NamedTuple):
    image: str
    before: Box | None
    after: Box | None
    actions: dict[str, tuple[str, ...]]  # Those of ACTIONS that apply, each with the annotators who did it.

    @property
    def class_id(self) -> int:
        box = self.after or self.before
        return box.class_id if box else NONE


class _Step(NamedTuple):
    old: Box | None
    new: Box | None
    names: tuple[str, ...]


@dataclass
class Work:
    fixes: list[Fix] = field(default_factory=list)
    decisions: Counter[str] = field(default_factory=Counter)  # By annotator.
    images: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # By annotator.
    left_out: dict[str, Decision] = field(default_factory=dict)  # By image.
    flags: list[tuple[str, Decision]] = field(default_factory=list)  # The open ones, with their images.
    agreement: defaultdict[tuple[str, str], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    shared_images: int = 0

    def counts(self, name: str | None = None) -> dict[str, int]:
        """One annotator's counts, or everybody's. A fix that two have made counts for each."""
        done = Counter(
            action
            for fix in self.fixes
            for action, names in fix.actions.items()
            if name is None or name in names
        )
        decisions = self.decisions.total() if name is None else self.decisions[name]
        return {"decisions": decisions} | {action: done[action] for action in ACTIONS}


def annotators_of(store: Store) -> list[str]:
    """Everybody who has worked here. Unlike `work_of` it is quick, and counts work that has been undone."""
    return sorted({*store.journal.authors(), *map(str, store.setting(COLLECTED_FROM, []))} - {""})


def notes_of(store: Store) -> dict[str, str]:
    """By image, the texts of its flags and the reason for leaving it out."""
    journal = store.journal
    return {
        image: "\n".join(
            each.note
            for each in journal.decisions(image)
            if each.verdict is Verdict.FLAG or each.subject == LEFT_OUT
        )
        for image in {*journal.mentioning(Verdict.FLAG), *journal.mentioning(LEFT_OUT)}
    }


class SignedEdit(NamedTuple):
    edit: LineEdit
    author: str
    is_collected: bool


def journalled_edits(store: Store) -> defaultdict[str, list[SignedEdit]]:
    """By image, the line edits that people made, also those that were undone."""
    edits = defaultdict[str, list[SignedEdit]](list)
    for entry in store.journal.entries():
        operation = entry.operation
        is_collected = operation.kind is OperationKind.BATCH and operation.description.startswith(COLLECTING)
        if is_collected or operation.kind in (OperationKind.DO, OperationKind.CONTINUE):
            for change in operation.changes:
                edits[change.image] += [SignedEdit(each, entry.author, is_collected) for each in change.edits]
    return edits


def work_of(session: Session, progress: Progress) -> Work:
    """Unsaved edits count as work. A remap doesn't, nor what another program has changed."""
    work, edits = Work(), journalled_edits(session.store)
    originals = _originals(session, [image for image, each in edits.items() if each])
    remaps = [] if session.dataset.format.labels else numbering(session.store).get("remaps", [])
    ids = remapped_ids(remaps, session.dataset.label_set)
    for image in tracked(sorted(session.store.journal.images()), "Counting the work", progress):
        decisions = session.store.journal.decisions(image)
        records = list[Collected]()
        with suppress(ReviewError):  # The store has reported its damage.
            records += records_of(decisions, session.store).values()
        _count_decisions(work, image, decisions)
        _count_agreement(work, records)
        if edits[image] and (document := session.documents.get(image)).readable:
            credits = {bounds: names for record in records for bounds, names in record.credits}
            original = originals.get(image, document.saved)
            for fix in _fixes(session, document, original, ids, edits[image], credits):
                work.fixes.append(fix)
                for name in chain(*fix.actions.values()):
                    work.images[name].add(image)
    return work


def _count_decisions(work: Work, image: str, decisions: Sequence[Decision]) -> None:
    for each in decisions:
        # Answers are what is counted, but store format 1 kept none.
        is_of_format_1 = each.time is None and each.subject in _KINDS and each.verdict.settles
        work.decisions.update([each.author] * bool(each.answer or is_of_format_1))
        if each.subject in (*_KINDS, ANSWER, IMAGE, LEFT_OUT):
            work.images[each.author].add(image)
    if marks := [each for each in decisions if each.subject == LEFT_OUT]:
        reasons = dict.fromkeys(each.note for each in marks if each.note)
        names = dict.fromkeys(each.author for each in marks if each.author)
        work.left_out[image] = marks[-1]._replace(note="; ".join(reasons), author=", ".join(names))
    work.flags += [(image, each) for each in open_flags(decisions)]


def _count_agreement(work: Work, records: list[Collected]) -> None:
    pairs = [pair for record in records for pair in record.agreement]
    work.shared_images += bool(pairs)
    for a, b, objects, agreed in pairs:
        work.agreement[a, b].update(images=1, objects=objects, agreed=agreed)


def _originals(session: Session, images: list[str]) -> dict[str, bytes | None]:
    """The original labels of those images whose files have been written."""
    keys = session.store.history.keys_at(ORIGINALS)
    by_file, contents = defaultdict(list), dict[str, bytes | None]()
    for image in images:
        by_file[session.documents.file_of(image)].append(image)
    for file in by_file.keys() & keys.keys():
        with suppress(ReviewError):
            contents |= parts_of(
                session.dataset, file, session.store.history.content(keys[file]), by_file[file]
            )
    return contents


def _fixes(
    session: Session,
    document: Document,
    original: bytes | None,
    ids: Mapping[int, int] | None,
    edits: list[SignedEdit],
    credits: Mapping[Bounds, tuple[str, ...]],
) -> Iterator[Fix]:
    """The files say which boxes differ. The journal says which became which, and who did that."""
    size, first = document.size, document.labels
    with suppress(InputError):
        first = session.dataset.parse(document.image, original)
    old, new = lines_of(first, size), lines_of(document.labels, size)
    if conversions := conversions_of(document, session.store):
        old = [LabelLine("", each.written) for each in conversions if each.written]
    elif ids:
        old = [LabelLine("", box._replace(class_id=ids.get(box.class_id, NONE))) for _, box in old if box]
    # Every line gets a text of its own, so that lines are paired by their boxes alone.
    old, new = (
        [LabelLine(f"{side}{at}", box) for at, (_, box) in enumerate(lines) if box]
        for side, lines in enumerate((old, new))
    )
    same, gone = pair_lines(old, new)[0], defaultdict(list)
    for at, (_, box) in enumerate(old):
        if box and at not in same:
            gone[rounded(box.bounds)].append(box)

    labels, steps = document.labels if len(document.boxes) else first, []
    for (_, *lines), author, is_collected in edits:
        before, after = (labels.box_of(each, size) if each else None for each in lines)
        if box := after or before:
            steps.append(
                _Step(before, after, (is_collected and credits.get(rounded(box.bounds))) or (author,))
            )
    leading_to = defaultdict(list)
    for at, step in enumerate(steps):
        leading_to[step.new and rounded(step.new.bounds)].append(at)

    def trail_to(at: int) -> list[_Step]:
        """The step and those that led to it, latest first, back to an original or to a box's drawing."""
        trail = [steps[at]]
        while (box := steps[at].old) and (
            earlier := [each for each in leading_to[rounded(box.bounds)] if each < at]
        ):
            if rounded(box.bounds) in gone and not steps[earlier[-1]].old:  # That drawing was undone.
                break
            trail.append(steps[at := earlier[-1]])
        return trail

    def take_original(trail: list[_Step]) -> Box | None:
        """The original box that the trail started from. Each is given only once."""
        places = (rounded(step.old.bounds) for step in trail if step.old)
        return next((gone[each].pop() for each in places if gone.get(each)), None)

    for at in sorted(set(range(len(new))) - set(same.values())):
        if (box := new[at].box) and (latest := leading_to[rounded(box.bounds)]):
            trail = trail_to(latest[-1])
            source = take_original(trail) or trail[-1].old
            if actions := _actions(source, box, trail):
                yield Fix(document.image, source, box, actions)
    for at in reversed(leading_to[None]):
        if source := take_original(trail_to(at)):
            yield Fix(document.image, source, None, {"deleted": steps[at].names})


def _actions(before: Box | None, after: Box, trail: list[_Step]) -> dict[str, tuple[str, ...]]:
    if before is None:
        return {"added": trail[-1].names}
    differences: dict[str, Callable[[Box, Box], bool]] = {
        "reclassed": lambda a, b: a.class_id != b.class_id,
        "moved": lambda a, b: not same_shape(a, b),
    }
    return {
        action: step.names
        for action, differ in differences.items()
        for step in reversed(trail)
        if differ(before, after) and step.old and step.new and differ(step.old, step.new)
    }
