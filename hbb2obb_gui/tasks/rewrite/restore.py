"""Go back to a restore point: labels, names file and decisions, of the whole dataset or of some images."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from operator import ne

from msgspec import structs

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.errors import InputError, ReviewError
from hbb2obb_gui.core.messages import Option, advice, remedy
from hbb2obb_gui.core.progress import SILENT, Progress, tracked
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.labels.diff import edits_between
from hbb2obb_gui.dataset.labels.interface import Labels
from hbb2obb_gui.review import batch
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.label_sets import of_other_sets
from hbb2obb_gui.review.records import renumbered_records
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.sources import EarlierLabels
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.changes import Change, Operation, OperationKind, record_change
from hbb2obb_gui.store.contents import key_of
from hbb2obb_gui.store.history import ORIGINALS, RestorePoint, Rewrite
from hbb2obb_gui.store.ids import AFTER_ALL
from hbb2obb_gui.store.records import CheckMark, Decision, KeptOrphan, LeftOut, Record, Verdict
from hbb2obb_gui.store.renumberings import Cause, Renumbering, composed, steps_of
from hbb2obb_gui.store.settings import HISTORY_IS_TORN
from hbb2obb_gui.tasks.rewrite import preparation
from hbb2obb_gui.tasks.rewrite.remap.following import Following, follow_restore

MOST_JOURNALLED_EDITS = 100_000  # Going back across a remap can change millions of lines.
_ANY_SIZE = (1000, 1000)  # For telling which normalised box became which, without reading the image.
_Parts = dict[str, tuple[bytes | None, bytes | None]]  # By image: its labels now, and at the point.


@dataclass
class RestorePlan:
    """It is falsy where there is nothing to undo."""

    point: RestorePoint
    images: Sequence[str] | None  # None is the whole dataset.
    remaps: list[Renumbering]  # Those that stood at the point.
    rewrites: list[Rewrite] = field(default_factory=list)
    changes: dict[str, Change] = field(default_factory=dict)  # By image.
    differing_lines: dict[str, int] = field(default_factory=dict)  # By file.
    decisions: int = 0
    changes_classes: bool = False
    undoable: bool = False  # The inverse of `changes` gives the present bytes back.
    warnings: list[str] = field(default_factory=list)
    lost: list[str] = field(default_factory=list)  # What a damaged store can no longer give back.
    following: Following = field(default_factory=Following)  # How other labels follow names that go back.
    renumbering: Renumbering | None = None  # Where it goes back across a remap.
    settings: dict[str, object] = field(default_factory=dict)  # The earlier class maps and colours.
    left: list[str] = field(default_factory=list)  # Files that are out of reach.

    def __bool__(self) -> bool:
        return bool(self.rewrites or self.changes)

    @property
    def changes_by_file(self) -> dict[str, int]:
        return {each.file: self.differing_lines.get(each.file) or 1 for each in self.rewrites}

    @property
    def summary(self) -> str:
        if not self and self.lost:
            return f"Nothing more can go back to {_title_of(self.point)}: the store was damaged."
        if not self:
            where = " in the open labels" if self.warnings else ""
            return f"Nothing to undo since {_title_of(self.point)}{where}."
        text = f"Going back to {_title_of(self.point)} will undo {self.counts}."
        if removed := sum(rewrite.after is None for rewrite in self.rewrites):
            text += f" It removes {counted(removed, 'file')} created since."
        return text

    @property
    def counts(self) -> str:
        files = self.changes_by_file
        in_files = f"{counted(sum(files.values()), 'change')} in {counted(len(files), 'file')}"
        return f"{in_files}, and {counted(self.decisions, 'decision')}" if self.decisions else in_files


def refuse_damaged(store: Store) -> None:
    """A damaged page reads as no rows, which must not pass for nothing to undo."""
    if store.database.met_damage:
        raise ReviewError("The store is damaged. Run this again: what can be read of it is then salvaged.")


def _title_of(point: RestorePoint) -> str:
    return point.description if point == ORIGINALS else f"restore point {point.number}"


def point_numbered(review: Review, number: int) -> RestorePoint:
    points = {point.number: point for point in (ORIGINALS, *review.store.history.points())}
    if number not in points:
        raise InputError(
            f"There is no restore point {number}; the last is {max(points)}.",
            remedy("See {}.", Option("list", command="restore")),
        )
    return points[number]


def plan_restore(
    review: Review,
    point: RestorePoint,
    images: Sequence[str] | None = None,
    progress: Progress = SILENT,
    *,
    dry_run: bool = False,
) -> RestorePlan:
    """No `images` means the whole dataset. Unless `dry_run`, all unsaved edits are saved first."""
    if not dry_run:
        preparation.save_everything(review)
    dataset, store = review.dataset, review.store
    plan = RestorePlan(
        point, list(dict.fromkeys(images)) if images else None, store.renumberings.remaps(point.last_write)
    )
    plan.warnings += preparation.unsaved_warnings(review) + dataset.other_stores()
    owners = review.documents.by_file(plan.images or ())
    keys = store.history.keys_at(point, next(iter(owners)) if len(owners) == 1 else None)
    files = {file: key for file, key in keys.items() if file in owners or not owners}
    labels = [file for file in files if not batch.holds_names(dataset, file)]
    # The names files that `orient` writes belong to their label folders.
    labels += files.keys() & {f"{folder}/classes.yaml" for folder in store.journal.label_sets()}
    others = of_other_sets(dataset, store, labels)
    # A names file inside a label folder that has gone is that folder's.
    others |= {
        file for file in files if batch.holds_names(dataset, file) and batch.lacks_its_folder(dataset, file)
    }
    _plan_decisions(review, plan)
    _plan_files(review, plan, {file: key for file, key in files.items() if file not in others}, progress)
    following = []  # The rewrites that keep other labels' classes, if the names that they read go back.
    if not plan.images:
        plan.following, plan.rewrites = follow_restore(review, plan.remaps, plan.rewrites, progress)
        plan.warnings += plan.following.warnings(dataset)
        following = plan.following.rewrites(dataset, progress)
    if others := others - {each.file for each in following}:
        plan.warnings.append(
            advice(
                f"Left as they are, being another label folder's: {listed(sorted(others))}.",
                "To restore them, give that folder as {}.",
                Option("hbb_dir"),
            )
        )
    parts = _plan_lines(review, plan, owners, progress)
    plan.rewrites += following
    for file, before, after in following:
        plan.differing_lines[file] = sum(map(ne, (before or b"").splitlines(), (after or b"").splitlines()))
    if plan.remaps != store.renumberings.remaps():
        _plan_across_remap(review, plan)
    if HISTORY_IS_TORN.get(store):
        edited = map(review.documents.file_of, store.journal.images(after=point.last_operation, edited=True))
        plan.lost += [file for file in edited if file not in keys and (file in owners or not owners)]
        plan.lost = plan.lost or ["perhaps some files' earliest versions"]
    if plan.lost:
        plan.warnings.append(
            f"Lost when the store was damaged, and not restored: {listed(plan.lost, 20)}. "
            "A file that does go back may only reach a later version than the one asked for."
        )
    refuse_damaged(store)
    plan.undoable = bool(plan.images) and _is_undoable(review, plan, parts)
    return plan


def apply_restore(review: Review, plan: RestorePlan, progress: Progress = SILENT) -> Operation:
    """It makes a restore point of its own, and an undo step too where the plan is `undoable`."""
    if plan.changes_classes:
        preparation.refuse_beside_other_windows(review)
    review.save()  # An edit made since the plan stops the batch, and isn't lost.
    what = listed(plan.images, 3) if plan.images else "the dataset"
    description = f"Restore {what} to {_title_of(plan.point)}: {plan.counts}"
    operation = Operation(description, tuple(plan.changes.values()), OperationKind.BATCH)
    more = plan.following.operations(review, len(steps_of(plan.remaps)), description)
    dataset, store = review.dataset, review.store
    batch.rewrite_files(
        dataset, store, plan.rewrites, operation, progress, more, plan.settings, plan.renumbering
    )
    if plan.images:
        preparation.read_again(review, plan.images)
    else:
        preparation.start_afresh(review)
    if plan.undoable:
        review.steps.record(operation)
    return operation


def _plan_decisions(review: Review, plan: RestorePlan) -> None:
    journal, moment = review.store.journal, plan.point.last_operation
    new_ids = _renumbered_since(review, plan, moment)
    for image in plan.images or journal.images(after=moment):
        then = journal.records(image, moment)
        if new_ids:
            then = tuple(renumbered_records(then, new_ids, partial(_boxes_at, review, plan.point, image)))
        change = record_change(image, journal.records(image), then)
        if change:
            plan.changes[image] = change
            added, removed = (
                Counter(map(_without_classes, filter(_is_counted, side)))
                for side in (change.added, change.removed)
            )
            plan.decisions += max((added - removed).total(), (removed - added).total())


def _renumbered_since(review: Review, plan: RestorePlan, moment: str) -> dict[int, int] | None:
    """The ids that another program has given the classes since, as far as the restored names have them."""
    log, dataset = review.store.renumberings, review.dataset
    if not log.outside(dataset.label_set, moment):
        return None
    names_file = dataset.relative(dataset.names.path) if dataset.names.path and not plan.images else ""
    writes = (
        each.id for each in review.store.history.writes_of(names_file) if each.id > plan.point.last_write
    )
    steps = log.outside(dataset.label_set, moment, until=next(writes, AFTER_ALL))
    return composed(steps_of(steps), dataset.label_set)


def _boxes_at(review: Review, point: RestorePoint, image: str) -> Boxes:
    keys = review.store.history.keys_at(point, review.documents.file_of(image))
    with suppress(ReviewError):
        if (boxes := EarlierLabels(review, keys).boxes(image).boxes) is not None:
            return boxes
    return review.documents.read(image).boxes


def _content_at(review: Review, plan: RestorePlan, file: str, key: str | None) -> bytes | None:
    """YOLO text that was kept before another program renumbered the classes gets the new ids."""
    dataset, content = review.dataset, review.store.history.content(key)
    holds_ids = not (dataset.format.names_classes or batch.holds_names(dataset, file))
    if content and holds_ids and review.store.renumberings.outside(dataset.label_set, plan.point.last_write):
        kept_at = next(
            each.id for each in review.store.history.writes_of(file) if each.id > plan.point.last_write
        )
        if new_ids := _renumbered_since(review, plan, kept_at):
            return dataset.parse_file(file, content).with_class_ids(new_ids).to_bytes()
    return content


def _is_counted(record: Record) -> bool:
    """An edited box counts as its line, and a check mark as one, however many findings it covers."""
    if not isinstance(record, Decision):
        return isinstance(record, CheckMark | LeftOut | KeptOrphan)
    is_implied = record.verdict in (Verdict.CHECKED, Verdict.COVERED) or record.is_answer_by_edit
    return record.kind is not None and not is_implied


def _without_classes(record: Record) -> Record:
    """A record that a remap has renumbered is still the same decision."""
    if isinstance(record, Decision):
        return structs.replace(record, class_id=0, answer=None)
    return structs.replace(record, boxes_hash="") if isinstance(record, CheckMark) else record


def _plan_files(
    review: Review, plan: RestorePlan, keys: Mapping[str, str | None], progress: Progress
) -> None:
    dataset, outside, gone = review.dataset, [], []
    for file in tracked(sorted(keys), "Reading", progress):
        if not batch.is_ours(dataset, file):
            outside.append(file)
        elif batch.lacks_its_folder(dataset, file):
            gone.append(file)
        else:
            now = batch.read_file(dataset, file)
            try:
                then = _content_at(review, plan, file, keys[file])
            except ReviewError:
                if key_of(now) != keys[file]:
                    plan.lost.append(file)
                continue
            if then != now:
                plan.rewrites.append(Rewrite(file, now, then))
    plan.left += outside + gone
    if gone:
        why = (
            f"the folder {listed(sorted(set(map(posixpath.dirname, gone))))} has gone. If it was moved, "
            "bring it back, or open it where it is. To get its old files, make it again, empty."
        )
        if not plan.rewrites:
            raise InputError(f"Nothing was restored: {why}")
        plan.warnings.append(f"{listed(gone)} can't go back: {why}")
    if outside:
        plan.warnings.append(
            advice(
                f"Left as they are, being outside the dataset: {listed(outside)}.",
                "To restore them, use the {} and {} that were used then.",
                Option("hbb_dir"),
                Option("map_path"),
            )
        )


def _plan_lines(
    review: Review, plan: RestorePlan, owners: Mapping[str, list[str]], progress: Progress
) -> _Parts:
    labels = [r for r in plan.rewrites if r.file in owners or not batch.holds_names(review.dataset, r.file)]
    plan.changes_classes = len(labels) < len(plan.rewrites)
    owners = owners or review.documents.by_file(review.dataset.iter_images() if labels else ())
    edited, parts = 0, _Parts()
    for rewrite in tracked(labels, "Comparing", progress):
        own, count = _differing_parts(review, rewrite, owners.get(rewrite.file, [])), 0
        for image, (before, after) in own.items():
            now, then = _parsed(review, image, before), _parsed(review, image, after)
            edits = edits_between(now.objects(_ANY_SIZE), then.objects(_ANY_SIZE))
            count += len(edits)
            if image and edited + count <= MOST_JOURNALLED_EDITS:
                change = replace(
                    plan.changes.get(image, Change(image)),
                    edits=edits,
                    exists=None if (before is None) == (after is None) else before is None,
                    units=(then if len(then.box_lines) else now).units,
                )
                if change:
                    plan.changes[image] = change
        plan.differing_lines[rewrite.file] = count
        edited += count
        if plan.images:
            parts |= own
            if review.dataset.format.many_images:
                _narrow(review, plan, rewrite, own)
    if others := [rewrite.file for rewrite in labels if rewrite.file not in owners]:
        plan.warnings.append(f"These belong to no image under review, and go back too: {listed(others)}.")
    return parts


def _differing_parts(review: Review, rewrite: Rewrite, images: list[str]) -> _Parts:
    file, before, after = rewrite
    if not review.dataset.format.many_images:
        return {next(iter(images), ""): (before, after)}
    try:
        now, then = (review.dataset.files.parts_in(file, content, images) for content in (before, after))
    except InputError:  # A damaged file can be restored all the same.
        return {}
    return {image: (now[image], then[image]) for image in images if now[image] != then[image]}


def _narrow(review: Review, plan: RestorePlan, rewrite: Rewrite, parts: _Parts) -> None:
    """Limit a shared file's rewrite to the chosen images. If no other changed, the old bytes come back."""
    dataset, (file, before, after) = review.dataset, rewrite
    plan.rewrites.remove(rewrite)
    if not (parts and before and after):
        return
    if dataset.files.with_parts(file, after, {image: now for image, (now, _) in parts.items()}) != before:
        after = dataset.files.with_parts(file, before, {image: then for image, (_, then) in parts.items()})
    plan.rewrites.append(Rewrite(file, before, after))


def _plan_across_remap(review: Review, plan: RestorePlan) -> None:
    dataset, store = review.dataset, review.store
    if not plan.images and any(
        each.label_set != dataset.label_set for each in store.renumberings.remaps()[-1:]
    ):
        raise InputError(
            f"The classes of another label folder were renumbered after {_title_of(plan.point)}, and it "
            "would be left with the wrong names. Restore that folder first, or choose a later point."
        )
    if not plan.images:
        plan.changes_classes = True
        plan.settings = store.history.settings_at(plan.point)
        plan.renumbering = Renumbering(Cause.RESTORE, dataset.label_set, returns_to=plan.point.last_write)
    elif plan:
        plan.warnings.append(
            f"The classes were renumbered after {_title_of(plan.point)}. What goes back gets the old class "
            "ids, while the names and the other images keep the new ones. Choose a later point, or restore "
            "the whole dataset."
        )


def _is_undoable(review: Review, plan: RestorePlan, parts: _Parts) -> bool:
    """Undo puts lines back, so it can't repeat another program's change of a file's encoding or units."""
    for image, (before, after) in parts.items():
        now = review.documents.read(image)
        then = Document(
            now.image, now.size, _parsed(review, image, after), after, after is not None, locked=now.locked
        )
        change = plan.changes.get(now.image, Change(now.image))
        try:
            undone, _ = review.documents.changed(then, change.inverted())
        except ReviewError:
            return False
        if undone.content != before or not undone.boxes.equals(now.boxes):
            return False
    return True


def _parsed(review: Review, image: str, content: bytes | None) -> Labels:
    """A damaged file has no lines, but can be restored all the same."""
    try:
        return review.dataset.parse_file("", content, image)
    except InputError:
        return review.dataset.parse_file("", None, image)
