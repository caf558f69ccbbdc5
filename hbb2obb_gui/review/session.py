"""One launch's review of one dataset: the only way in which labels and decisions change."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from hbb2obb_gui.core.boxes import NO_BOXES
from hbb2obb_gui.core.errors import InputError, ReviewError, message_of
from hbb2obb_gui.core.geometry import TOO_MANY_OVERLAPS, Floats
from hbb2obb_gui.core.messages import Message, Option, Place, advice
from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.core.words import listed
from hbb2obb_gui.dataset.dataset import USUAL_LABELS, Dataset
from hbb2obb_gui.dataset.labels.merge import Clash
from hbb2obb_gui.findings.checks import compare
from hbb2obb_gui.findings.class_match import ClassMatch, match_classes
from hbb2obb_gui.findings.compare import Comparison, ImageBoxes, Rules
from hbb2obb_gui.review.appearance.stored import AppearanceResult, StoredAppearances
from hbb2obb_gui.review.detections import Detected, DetectionSource, Recipe, source_from
from hbb2obb_gui.review.document import BothChanged, Document, StaleChange, too_many_to_compare
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.review.label_sets import upright_source
from hbb2obb_gui.review.open_documents import LostWork, OpenDocuments
from hbb2obb_gui.review.outside import Outside
from hbb2obb_gui.review.records import conversions_of, disputes_of
from hbb2obb_gui.review.settings import NO_MODEL, ReviewSettings, remember_model_name, remember_settings
from hbb2obb_gui.review.undo import UndoStack, inverse
from hbb2obb_gui.review.upright_decisions import UprightDecisions
from hbb2obb_gui.store import GuestStore, Store
from hbb2obb_gui.store.changes import Change, Operation, OperationKind
from hbb2obb_gui.store.journal import Base, Unsaved
from hbb2obb_gui.store.records import LeftOut, Verdict
from hbb2obb_gui.store.settings import APPEARANCE, MATCHED_BY_ID


class Criteria(NamedTuple):
    """Everything but the files that decides what the findings are."""

    source: Recipe | None
    classes: ClassMatch
    rules: Rules
    appearance: str  # As `StoredAppearances.key`.
    names: dict[int, str]  # Where the label files name their classes.


class Guest(NamedTuple):
    """What a child process needs in order to read a dataset that its parent has open."""

    dataset: Dataset
    store_folder: Path | None

    def open(self, criteria: Criteria | None = None) -> "Session":
        store = GuestStore(self.dataset.root, self.store_folder)
        session = Session(self.dataset, store, ReviewSettings(), store.notify)
        if criteria:
            session.follow(criteria)
        return session


class Session:
    """Any thread may call `review` and `detected`. Everything else belongs to one thread at a time."""

    def __init__(
        self,
        dataset: Dataset,
        store: Store,
        settings: ReviewSettings,
        notify: Callable[[str], None],
        write_scores: bool = False,
    ) -> None:
        self.dataset, self.store, self.settings, self.notify = dataset, store, settings, notify
        store.journal.label_set = dataset.label_set
        self.uprights: UprightDecisions | None = None  # Where the labels are `orient`'s.
        if (source := upright_source(dataset, store)) is not None:
            self.uprights = UprightDecisions(store.journal, source or USUAL_LABELS)
        self.documents = OpenDocuments(dataset, store, notify, self._scores)
        self.steps = UndoStack()
        self.source: DetectionSource | None = None  # Set once it is prepared.
        self.classes = ClassMatch()
        self.appearances = StoredAppearances(store, APPEARANCE.of_fits(settings.of_fits))
        self._write_scores = write_scores
        self._annotator = ""  # As `Rules.annotator`.
        self._latest: tuple[Rules, Comparison] | None = None  # Reused, since most decisions change no box.
        self._update_rules()
        self.outside = Outside(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Saves nothing: unsaved edits stay in the store for the next launch."""
        self.documents.end_save()
        if self.source:
            self.source.close()
        self.store.close()

    def use(self, source: DetectionSource | None) -> None:
        """Take detections from a prepared source, and remember it for the next launch."""
        self.source, self._annotator = None, source.title if source and source.is_annotators else ""
        if source:
            used = source.settings
            self.settings = replace(
                self.settings, detector=used.detector, predictions=used.predictions, learned=used.learned
            )
            remember_model_name(self.store, self.dataset.root, source.model_name, used.detector.model)
            self._match_classes(source)
            if self.classes.by_id and not source.names and (names := self.dataset.names).unlisted:
                order = listed([f"{key} {name}" for key, name in names.by_id.items()], 6)
                self.notify(
                    advice(
                        "The detections have class ids alone, and the labels names alone. "
                        f"The ids are taken as {order}.",
                        "If that is wrong, pair the classes with {}.",
                        Option("class_map"),
                    )
                )
        elif self.settings.detector.model == NO_MODEL and not self.settings.has_detector:
            remember_settings(self.store, self.dataset.root, self.settings)
        self.source = source

    @property
    def detector_key(self) -> str:
        return self.source.key if self.source else ""

    @property
    def criteria(self) -> Criteria:
        names = dict(self.dataset.classes.names) if self.dataset.format.names_classes else {}
        return Criteria(
            self.source.recipe if self.source else None, self.classes, self.rules, self.appearances.key, names
        )

    @property
    def guest(self) -> Guest:
        return Guest(self.dataset, self.store.folder)

    def follow(self, criteria: Criteria) -> None:
        """Take over the criteria of another process's session. Nothing is written to the store."""
        if criteria.source != self.criteria.source:
            self.source = criteria.source and source_from(criteria.source, self.dataset, self.store)
        self.classes, self.rules = criteria.classes, criteria.rules
        self.appearances.result = AppearanceResult(criteria.appearance)
        self.dataset.classes.use(criteria.names)

    def set_class_map(self, class_map: dict[int, int] | None) -> None:
        self.settings = replace(self.settings, class_map=class_map)
        self.names_changed()

    def set_thresholds(self, conf: float, merge_iou: float) -> None:
        self.settings = replace(self.settings, conf=conf, merge_iou=merge_iou)
        self._update_rules()

    def names_changed(self) -> None:
        if self.source:
            self._match_classes(self.source)
        self._update_rules()

    def detected(self, image: str, *, quick: bool = False) -> Detected | None:
        """The image's detections, in the dataset's classes. None while the detector has yet to run."""
        source = self.source
        try:
            found = source.lookup(image, quick=quick) if source else None
        except InputError as error:
            return Detected(None, [message_of(error).at(image)])
        if found is None or found.boxes is None:
            return found
        return Detected(self.classes.apply(found.boxes), found.problems, found.stamp)

    def review(self, image: str, *, quick: bool = False) -> ImageReview:
        document = self.documents.get(image)
        return self.review_of(document, self.detected_for(document, quick=quick))

    def detected_for(self, document: Document, *, quick: bool) -> Detected | None:
        if not document.can_be_compared:
            return Detected(None)
        found = self.detected(document.image, quick=quick)
        if found and found.boxes and too_many_to_compare(document.boxes, found.boxes):
            return Detected(
                None,
                [Message(f"with its detections, it {TOO_MANY_OVERLAPS}", Place(document.image))],
                found.stamp,
            )
        return found

    def use_appearances(self, result: AppearanceResult) -> None:
        self.appearances.result = result
        self._update_rules()

    def to_compare(self, document: Document, detected: Detected | None) -> ImageBoxes:
        if not document.readable:
            return ImageBoxes(NO_BOXES, None, document.size)
        found = detected.boxes if detected else None
        flagged = [each.box for each in document.decisions if each.verdict is Verdict.FLAG]
        return ImageBoxes(
            document.boxes,
            found,
            document.size,
            self.appearances.of(document.image),
            flagged,
            document.labels.regions(document.size),
            conversions_of(document, self.store) or (),
            disputes_of(document),
            bool(document.latest(LeftOut)),
        )

    def review_of(self, document: Document, detected: Detected | None) -> ImageReview:
        image, rules, latest = self.to_compare(document, detected), self.rules, self._latest
        inherited = self.uprights.on_fits(document.image, image.conversions) if self.uprights else ()
        if latest and latest[0] is rules and latest[1].is_of(image):
            return ImageReview(document, detected, latest[1], inherited)
        comparison = compare([image], rules)
        if document.image in self.documents.held:
            self._latest = rules, comparison
        return ImageReview(document, detected, comparison, inherited)

    def commit(
        self, description: str, changes: Iterable[Change], *, continues: bool = False
    ) -> Operation | None:
        """Apply and store the changes as one undo step. Gives None where they are empty."""
        kind = OperationKind.CONTINUE if continues else OperationKind.DO
        author, now = self.store.journal.author, time.time()
        signed = (
            replace(change, added=tuple(each.signed(author, now) for each in change.added))
            for change in filter(None, changes)
        )
        operation = Operation(description, tuple(signed), kind)
        return self._apply(operation) if operation.changes else None

    def undo(self, keep_ours: Mapping[Clash, bool] | None = None) -> Operation | None:
        """A step that clashes with another program's change is dropped.

        A caller that can ask gives `keep_ours`, and gets BothChanged for the clashes that it doesn't answer.
        """
        return self._reverse(self.steps.done, OperationKind.UNDO, keep_ours)

    def redo(self, keep_ours: Mapping[Clash, bool] | None = None) -> Operation | None:
        return self._reverse(self.steps.undone, OperationKind.REDO, keep_ours)

    def save(self, progress: Progress = SILENT, *, but: str | None = None) -> int:
        """Write every changed file that can be written, then raise the first failure. Gives their number."""
        self.outside.look()
        images = [image for image in self.documents.unsaved_images() if image != but]
        return self.documents.save(images, progress)

    def save_copies(self, folder: Path) -> int:
        """Write the unsaved label files into a folder that mirrors the dataset. Gives their number.

        They stay unsaved here. No file that somebody else put there is overwritten.
        """
        return self.documents.save_copies(folder)

    def recover(self) -> list[str]:
        """Bring back what dead launches left unsaved, with their undo steps. Gives the images."""
        journal, adopted = self.store.journal, list[Unsaved]()
        if not self._abandoned():
            return []
        try:
            with self.store.locks.writing():  # Two new windows must not both take them.
                adopted += filter(self._take_over, self._abandoned())
        except ReviewError as error:
            self.notify(f"Unsaved changes wait in the store. {error}")
        is_renumbered = bool(adopted) and self.outside.follow_names_since_recovered_edits()
        recovered = [each for each in adopted if self._lacks_edits(each.image)]
        for launch in dict.fromkeys(launch for each in recovered for launch in journal.lineage(each.launch)):
            for entry in journal.entries(launch=launch):
                # Earlier steps are in the classes of before a remap or a renumbering.
                is_outdated = is_renumbered or self.outside.renumberings.since(entry.id)
                if is_outdated or entry.operation.kind.is_batch:
                    self.steps.clear()
                else:
                    self.steps.record(entry.operation)
        return list(dict.fromkeys(each.image for each in recovered))

    def _abandoned(self) -> list[Unsaved]:
        """The unsaved edits of launches that have died, except those made under another `--hbb_dir`."""
        waiting = self.store.journal.unsaved()
        living = self.store.locks.living() if waiting else ()
        return [u for u in waiting if u.launch not in living and u.file == self.documents.file_of(u.image)]

    def _take_over(self, unsaved: Unsaved) -> bool:
        """Adopt a dead launch's edits to an image. Gives whether that was possible."""
        image = unsaved.image
        try:
            if image in self.documents.unsaved_images():  # Two launches died on one image.
                self.documents.save([image])
            self.documents.adopt(unsaved)
        except LostWork as error:
            self.notify(f"{error} Its label file is as it was last saved.")
            return False
        except ReviewError as error:
            self.notify(f"Unsaved changes to {image} wait in the store. {error}")
            return False
        return True

    def _lacks_edits(self, image: str) -> bool:
        """Join adopted edits with the label file as it is now, and give whether it lacks any of them."""
        try:
            return self.documents.sync(image).dirty
        except ReviewError:  # Saving raises it again, where the annotator can answer.
            return True

    def _apply(self, operation: Operation, keep_ours: Mapping[Clash, bool] = {}) -> Operation:
        documents: dict[str, Document] = {}
        applied, bases = [], {}
        for change in operation.changes:
            self.documents.take_saved(change.image, to_edit=change.touches_labels)
            before = documents.get(change.image) or self.documents.get(change.image)
            documents[change.image], change = self.documents.changed(before, change, keep_ours)
            applied.append(change)
            if documents[change.image].unsaved and not before.unsaved:
                bases[change.image] = Base(self.documents.file_of(change.image), before.saved)
        operation = replace(operation, changes=tuple(applied))
        self.store.locks.announce()
        self.outside.note_names()
        self.store.journal.append(operation, bases)
        for document in documents.values():
            self.documents.hold(document)
        self.steps.record(operation)
        return operation

    def _reverse(
        self, stack: list[Operation], kind: OperationKind, keep_ours: Mapping[Clash, bool] | None
    ) -> Operation | None:
        if not stack:
            return None
        step = inverse(stack[-1], kind)
        try:
            return self._apply(step, keep_ours or {})
        except BothChanged as error:
            if keep_ours is not None:
                raise
            why = f"Another program has changed that box of {error.image} meanwhile."
        except StaleChange as error:
            why = str(error)
        self._apply(replace(step, changes=()))
        raise StaleChange(f"Can't {kind} “{step.description}”. {why}")

    def _scores(self, document: Document) -> Floats | None:
        if not self._write_scores:
            return None
        comparison = self.review_of(document, self.detected(document.image)).comparison
        return comparison.scores if comparison.detected else None

    def _match_classes(self, source: DetectionSource) -> None:
        names, class_map = self.dataset.names.by_id, self.settings.class_map or source.class_map
        ignored = self.settings.ignored_among(names)
        self.classes = match_classes(
            source.names, names, class_map, source.kept_classes, ignored=ignored, annotator=self._annotator
        )
        self._update_rules()
        remember_settings(self.store, self.dataset.root, self.settings)
        MATCHED_BY_ID.of_fits(self.settings.of_fits).set(self.store, self.classes.by_id)

    def _update_rules(self) -> None:
        known = frozenset(self.dataset.names.by_id) or None
        if self.appearances.result.names.difference(self.dataset.names.by_id.items()):
            self.appearances.result = AppearanceResult(problems=self.appearances.result.problems)
        ignored = self.settings.ignored_among(self.dataset.names.by_id)
        self.rules = Rules(
            self.settings.conf,
            self.settings.merge_iou,
            self.classes.detectable,
            known,
            ignored,
            self._annotator,
        )
