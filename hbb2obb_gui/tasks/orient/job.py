"""One whole run of `orient`: for the command, or as the window's child process."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hbb2obb_gui.core.boxes import Boxes, Form
from hbb2obb_gui.core.clips import Sequences
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress, Step
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.formats.yolo.labels import NewFileStyle, parse_labels
from hbb2obb_gui.dataset.formats.yolo.shapes import Task
from hbb2obb_gui.dataset.labels.interface import Labels, Units
from hbb2obb_gui.detector.segmenter.fitting import Fit, doubts
from hbb2obb_gui.findings.fits import OrientedFit
from hbb2obb_gui.review.batch import rewrite_files
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.open_documents import OpenDocuments
from hbb2obb_gui.review.opening import Request, begin_review
from hbb2obb_gui.review.records import fits_of, recording
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.tracks.sequences import judge_sequences
from hbb2obb_gui.store.changes import Change, Operation, OperationKind
from hbb2obb_gui.store.history import Rewrite
from hbb2obb_gui.store.records import LeftOut, of_type
from hbb2obb_gui.store.renumberings import composed, steps_of
from hbb2obb_gui.tasks.orient import folders
from hbb2obb_gui.tasks.orient.rows import OrientedRows, Outcome
from hbb2obb_gui.tasks.orient.segmenting import Fitter, OrientOptions
from hbb2obb_gui.tasks.orient.steadying import steadied

WRITING_SECONDS = 3  # How long a stopped child gets to finish a write, or to undo it.
_NOT_OURS = "the store has no record that orient wrote them. To convert their images, move them away"


class Oriented(NamedTuple):
    text: str
    folder: Path
    point: int | None  # The restore point, if anything was written.


class _Plan(NamedTuple):
    """What is to become of one image's oriented label file."""

    document: Document  # That file as it is now.
    rows: OrientedRows
    is_labelled: bool  # The image has an upright label file.
    fits: list[Fit]  # For the wanted rows, once they are made.

    @property
    def uprights(self) -> Boxes:
        return Boxes.of([self.rows.oriented_fits[row].upright for row in self.rows.wanted])


def orient_dataset(request: Request, options: OrientOptions, progress: Progress) -> Oriented:
    """The files are written at the end, all at once: a fit's doubt depends on the others of its class."""
    out = options.out and absolute(options.out)
    if out:
        folders.take_back_outside(request, out)
    with begin_review(request, progress.notice, "orient") as review, ExitStack() as stack:
        request, store = replace(request, encoding=review.dataset.style.codec, columns=None), review.store
        source = folders.upright_dataset(review, request)
        out = out or folders.usual_out(review.dataset, store)
        if not out.exists():
            stack.callback(_remove_if_empty, out)
        run = OrientRun(review, source, folders.oriented_dataset(source, store, request, out), progress)
        plans = list(run.plans())
        run.fit(plans, Fitter(source.root, store, options, progress))
        plans = [plan for plan in plans if len(plan.fits) == len(plan.rows.wanted)]
        if any(plan.fits for plan in plans):
            _steady(plans, judge_sequences(review, list(source.iter_images()), progress))
        return run.write(plans)


class OrientRun:
    def __init__(self, review: Review, source: Dataset, target: Dataset, progress: Progress) -> None:
        self._source, self._target, self._progress = source, target, progress
        self._store = store = review.store
        self._remaps = steps_of(store.renumberings.remaps())
        store.journal.label_set = source.label_set
        self._inherited = {  # Decisions on the upright labels that hold for the oriented ones too.
            image: of_type(store.journal.records(image), LeftOut) for image in store.journal.images()
        }
        store.journal.label_set = target.label_set
        self._uprights, self._oriented = (
            OpenDocuments(each, store, store.notify) for each in (source, target)
        )
        self._ignored = review.settings.ignored_among(source.names.by_id)
        self._passed_over: dict[str, list[str]] = {}  # The images, by the reason.

    def plans(self) -> Iterator[_Plan]:
        images = list(self._source.iter_images())
        unsaved = {each.file for each in self._store.journal.unsaved()}
        for notice in self._source.notices:
            self._progress.notice(notice)
        for done, image in enumerate(images):
            self._progress("Reading the labels", done, len(images))
            upright, document = self._uprights.read(image, False), self._oriented.read(image)
            if not upright.has_home:  # As in COCO's test2017, which has no boxes to convert.
                continue
            earlier = fits_of(document, self._store) if document.exists else []
            if locked := upright.locked or document.locked:
                self._pass_over(image, "they can't be converted", locked)
            elif earlier is None:
                self._pass_over(self._oriented.file_of(image), _NOT_OURS)
            elif earlier and any(
                each.where.line and each.where.line - 1 not in upright.labels.box_lines
                for each in upright.labels.problems
            ):
                self._pass_over(
                    image,
                    "their upright labels have lines that are no boxes. Mend those",
                    upright.labels.problems[0],
                )
            elif unsaved & {self._uprights.file_of(image), self._oriented.file_of(image)}:
                self._pass_over(image, "a window has unsaved changes to them. Save those, and run this again")
            elif upright.exists or document.exists:
                for problem in upright.labels.problems[:1]:
                    self._progress.notice(problem)
                task, forced = Task(Form.ORIENTED, stated=True), self._source.style.forced
                units = upright.labels.units  # A new folder has no rows yet to show that they are in percent.
                units = Units.NORMALIZED if units is Units.PERCENT and not forced else units
                style = NewFileStyle(units, forced=forced, task=task)
                labels = parse_labels(document.saved, self._oriented.file_of(image), style)
                if renumbered := self._renumbered(labels, earlier):
                    rows = OrientedRows(upright.boxes, renumbered[0], upright.size, renumbered[1])
                    yield _Plan(document, rows, upright.exists, [])
                else:
                    self._pass_over(
                        image,
                        "their fits were remapped unlike the upright boxes. Restore one of the folders",
                    )

    def _renumbered(
        self, labels: Labels, earlier: list[OrientedFit]
    ) -> tuple[Labels, list[OrientedFit]] | None:
        """Apply the upright labels' later remaps to the oriented ones. None if those had different remaps."""
        since = self._remaps[earlier[0].remaps :] if earlier else []
        ids, own = (composed(since, each.label_set) for each in (self._source, self._target))
        if own not in (None, ids):
            return None
        if ids is None:
            return labels, earlier
        kept = [
            each._replace(upright=each.upright._replace(class_id=ids[each.upright.class_id]))
            for each in earlier
            if each.upright.class_id in ids
        ]
        return labels if own else labels.renumbered(ids), kept

    def fit(self, plans: list[_Plan], fitter: Fitter) -> None:
        done, total = 0, sum(len(plan.rows.wanted) for plan in plans)

        def show(within_image: Step) -> None:
            self._progress(
                "Fitting boxes", done + int((within_image.share or 0) * len(plan.rows.wanted)), total
            )

        for plan in (each for each in plans if each.rows.wanted):
            image, boxes = plan.document.image, plan.uprights
            asked = [row for row, box in enumerate(boxes) if box.class_id not in self._ignored]
            fits = fitter.cached(image, boxes.bounds[asked]) if asked else []
            if fits is None:
                fitter.load()  # Outside the `try`: a model that won't load must stop the whole run.
                try:
                    fits = fitter.fit(image, boxes.bounds[asked], self._progress.showing(show))
                except InputError as error:
                    self._pass_over(image, "they can't be converted", error.message)
            if fits is not None:
                found = dict(zip(asked, fits, strict=True))
                plan.fits.extend(found.get(row, Fit()) for row in range(len(boxes)))
            done += len(boxes)
            show(Step())

    def write(self, plans: list[_Plan]) -> Oriented:
        target, store, fitted = self._target, self._store, _with_doubts(plans)
        outcomes, changes = Counter[Outcome](), list[Change]()
        rewrites = folders.names_rewrites(self._source, target, store)
        for done, (document, rows, is_labelled, _) in enumerate(plans):
            self._progress("Recording the fits", done, len(plans))
            rows.fill(fitted, self._ignored)
            file, labels = self._oriented.file_of(document.image), rows.labels()
            if target.read_file(target.path_of(file)) != document.saved:
                self._pass_over(document.image, "their oriented boxes were changed meanwhile. Run this again")
                continue
            content = labels.to_bytes() if is_labelled or labels.lines else None
            if content != document.saved:
                rewrites.append(Rewrite(file, document.saved, content))
            oriented_fits = [each._replace(remaps=len(self._remaps)) for each in rows.oriented_fits]
            inherited = () if document.records else self._inherited.get(document.image, ())
            changes += filter(
                None, [recording(document, oriented_fits, store), Change(document.image, added=inherited)]
            )
            outcomes += rows.outcomes
        folder, point = target.relative(target.label_folder), None
        boxes = counted(outcomes[Outcome.FITTED], "box", "boxes")
        if rewrites or changes:
            operation = Operation(f"Orient {boxes} into {folder}", tuple(changes), OperationKind.BATCH)
            rewrite_files(target, store, rewrites, operation, self._progress)
            point = store.history.newest_point().number
        lines = [
            f"Fitted {boxes}, and wrote {counted(len(rewrites), 'file')} in {folder}.",
            *(
                f"{counted(outcomes[outcome], 'box', 'boxes')} {outcome.value}."
                for outcome in Outcome
                if outcome.value and outcomes[outcome]
            ),
            *(f"Passed over {listed(images)}: {why}." for why, images in self._passed_over.items()),
        ]
        return Oriented("\n".join(lines), target.label_folder, point)

    def _pass_over(self, image: str, why: str, details: str = "") -> None:
        self._passed_over.setdefault(why, []).append(image)
        if details and len(self._passed_over[why]) <= 3:
            self._progress.notice(details)


def _steady(plans: list[_Plan], sequences: Sequences) -> None:
    """Only the new fits change. Those of earlier runs are their neighbours."""
    fits = {plan.document.image: list(plan.rows.oriented_fits) for plan in plans}
    new = [(plan, at, row) for plan in plans for at, row in enumerate(plan.rows.wanted)]
    for plan, at, row in new:
        own = fits[plan.document.image]
        own[row] = own[row]._replace(candidates=plan.fits[at].candidates)
    steady = steadied(sequences, fits)
    for plan, at, row in new:
        if candidates := steady.get((plan.document.image, row)):
            plan.fits[at] = replace(plan.fits[at], candidates=candidates)


def _with_doubts(plans: list[_Plan]) -> Iterator[OrientedFit]:
    """The new fits in order, each with its doubt. Earlier runs' fits help to tell a class's usual shape."""
    new = [
        OrientedFit(plan.rows.oriented_fits[row].upright, None, fit.candidates, fit.evidence)
        for plan in plans
        for row, fit in zip(plan.rows.wanted, plan.fits, strict=True)
    ]
    if not new:
        return
    known = [each for plan in plans for each in plan.rows.oriented_fits if each.candidates]
    classes = np.array([each.upright.class_id for each in (*new, *known)])
    fits = [Fit(each.candidates, each.evidence) for each in (*new, *known)]
    for each, doubt in zip(new, doubts(classes, fits), strict=False):
        yield each._replace(doubt=doubt.level, reason=doubt.reason)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
