"""A script's review. Each method goes to its finding and presses the key, so the rules are the window's."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self

import numpy as np

from hbb2obb_gui.api.finding import Finding
from hbb2obb_gui.core.boxes import Bounds, Box, Boxes, Outline, rounded
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted, naming
from hbb2obb_gui.dataset.exchange.elsewhere import labels_elsewhere
from hbb2obb_gui.findings.compare import NONE, Kind
from hbb2obb_gui.review.appearance.judging import judge_here
from hbb2obb_gui.review.document import same_boxes
from hbb2obb_gui.review.index.build import detect_missing, index_all, list_images
from hbb2obb_gui.review.index.entries import FLAGGED, UNDECIDED
from hbb2obb_gui.review.index.index import FindingIndex, Listed
from hbb2obb_gui.review.index.indexer import Indexer
from hbb2obb_gui.review.index.outlines import Outlined
from hbb2obb_gui.review.index.queue import Target
from hbb2obb_gui.review.index.table import Rows
from hbb2obb_gui.review.opening import prepare_source
from hbb2obb_gui.review.reviewer import wording
from hbb2obb_gui.review.reviewer.outcome import Event, Outcome
from hbb2obb_gui.review.reviewer.position import Inputs
from hbb2obb_gui.review.reviewer.reviewer import Reviewer
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.stored_looks import Judged
from hbb2obb_gui.tasks.report.as_json import json_pieces
from hbb2obb_gui.tasks.report.gathering import gather

_Place = Sequence[float] | Sequence[Sequence[float]]  # xc yc w h, or an oriented box's four corners.


class Review:
    """`open_review` makes it. One thread at a time may use it."""

    def __init__(self, session: Session, progress: Progress) -> None:
        self._session, self._progress, self._index = session, progress, FindingIndex()
        self._is_open = True
        self._judged: Judged | None = None
        if recovered := session.recover():
            session.notify(
                f"Unsaved changes to {counted(len(recovered), 'image')} are back, and will be saved."
            )
        self._index.take(Listed(list_images(session, progress), True, []))
        self._reviewer = Reviewer(session, self._index, self._index.images[0], Inputs())
        self._reviewer.set_filters(weak=True)  # As in the window's queue.
        self._index_everything()
        problems = [str(problem) for _, problem in self._index.problems()]
        problems += map(str, session.looks.judged.problems)
        elsewhere = labels_elsewhere(session.dataset).text
        for text in filter(None, (*session.dataset.notices, elsewhere, *self._index.warnings, *problems[:1])):
            session.notify(text)
        if len(problems) > 1:
            session.notify(f"{counted(len(problems) - 1, 'more problem')} in the data: report() lists them.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Saves. What can't be saved is raised, and stays in the store for the next review."""
        if self._is_open:
            self._is_open = False
            with self._session:
                self._session.save()

    def next(self) -> Finding | None:
        """The likeliest undecided finding. It stays the likeliest until it is decided or flagged."""
        if (finding := self._likeliest()) is None:  # Another program may have made more meanwhile.
            self._index_everything()
            return self._likeliest()
        return finding

    def findings(self, image: str | None = None, *, flagged: bool = False) -> list[Finding]:
        """The undecided findings, or else the flagged ones, by falling priority."""
        verdict = FLAGGED if flagged else UNDECIDED
        if image is None:
            self._index_everything()
            return self._findings(self._index.findings(verdict))
        self._go_to(image)
        return self._findings_here(verdict)

    def boxes(self, image: str) -> list[Finding]:
        """The hand-drawn boxes, in the file's order."""
        self._go_to(image)
        return [self._box(box) for box in range(len(self._reviewer.review.comparison.boxes))]

    def accept(self, finding: Finding) -> None:
        self._answer(finding, self._reviewer.accept)

    def reject(self, finding: Finding) -> None:
        self._answer(finding, self._reviewer.reject)

    def flag(self, finding: Finding, note: str = "") -> None:
        self._answer(finding, self._reviewer.flag)
        self._reviewer.finish_note(str(note))

    def delete(self, finding: Finding) -> None:
        self._select(finding)
        if min(self._reviewer.cursor.in_hand) < 0:
            raise InputError("An extra has no hand-drawn box to delete. Reject it instead.")
        self._press(self._reviewer.delete)

    def set_class(self, finding: Finding, class_id: int) -> None:
        self._select(finding)
        self._press(self._reviewer.set_class, self._known_class(class_id))

    def move(self, finding: Finding, box: _Place) -> None:
        self._select(finding)
        self._press(self._reviewer.reshape, self._reviewer.cursor.in_hand, Boxes.of([_box_at(box)]))

    def add(self, image: str, class_id: int, box: _Place) -> None:
        self._go_to(image)
        drawn = _box_at(box)
        self._press(self._reviewer.draw, drawn.corners, self._known_class(class_id), drawn.outline)

    def mark_checked(self, image: str) -> None:
        self._go_to(image)
        if self._reviewer.can_be_checked:
            self._press(self._reviewer.toggle_checked)

    def pick(self, finding: Finding, annotator: str) -> None:
        """Settle a disputed finding with that person's version."""
        self._select(finding)
        dispute = self._reviewer.cursor.dispute
        numbers = [
            at for at, each in enumerate(dispute.versions if dispute else (), 1) if annotator in each.names
        ]
        if not numbers:
            raise InputError(f"That finding has no version by {annotator!r}. A dispute's reason lists them.")
        self._press(self._reviewer.pick, numbers[0])

    def leave_out(self, image: str, reason: str | None = "") -> None:
        """Leave the image out of the review. A `reason` of None takes it in again."""
        self._go_to(image)
        self._reviewer.leave_out(self._reviewer.image, reason)

    def audit(self, images: int, seed: int = 0) -> list[str]:
        """Draws a sample, and gives those of its images that `mark_checked` has yet to finish."""
        self._catch_up()
        self._reviewer.draw_sample(int(images), int(seed))
        self._catch_up()
        return self._reviewer.images_to_audit

    def undo(self) -> bool:
        """Gives whether there was a step to undo."""
        return self._undo_or_redo(self._reviewer.undo)

    def redo(self) -> bool:
        return self._undo_or_redo(self._reviewer.redo)

    def save(self) -> int:
        """Gives the number of label files that were written."""
        self._catch_up()
        images = self._session.documents.unsaved_images()
        try:
            return self._session.save()
        finally:
            self._reviewer.saved(images)

    def report(self) -> dict[str, Any]:
        """The JSON report. It counts the changes that are not saved yet."""
        self._index_everything()
        return dict(json.loads("".join(json_pieces(gather(self._session, self._progress, detect=False)))))

    def _undo_or_redo(self, key: Callable[..., Outcome]) -> bool:
        self._catch_up()
        self._take_outside_changes()
        return Event.COMMITTED in key(go_there=False).events

    def _likeliest(self) -> Finding | None:
        while True:
            self._catch_up()
            self._reviewer.go_to_likeliest()
            if (target := self._reviewer.cursor.target) is None:
                return None
            self._go_to(target.image)
            if found := [each for each in self._findings_here(UNDECIDED) if each._target == target]:
                return found[0]

    def _index_everything(self) -> None:
        self._catch_up()
        self._take_outside_changes()
        if self._session.dataset.list_again():
            self._reviewer.take(Listed(list_images(self._session, self._progress), True, []))
        detect_missing(self._session, self._index.images, self._progress)
        looks = self._session.looks
        # Judge only once, or the findings would change under a script that is answering them.
        if looks.judged is not self._judged:
            judge_here(self._session, self._index.images, self._progress)
            self._judged = looks.judged
            if looks.judged.notice:
                self._session.notify(looks.judged.notice)
            self._reviewer.rules_changed()
        with Indexer(self._session, self._progress) as indexer:
            for news in index_all(self._session, indexer, self._index.images):
                self._reviewer.take(news)
        self._catch_up()

    def _take_outside_changes(self) -> None:
        if Event.PREDICTIONS_REPLACED in self._reviewer.look_for_outside_changes().events:
            prepare_source(self._session, self._progress)

    def _catch_up(self) -> None:
        if not self._is_open:
            raise InputError("This review is closed. Open it again with open_review.")
        while self._reviewer.has_work:
            self._reviewer.work()

    def _go_to(self, image: str) -> None:
        """Open the image, as its files are now."""
        if (image := Path(image).as_posix()) not in self._index.numbers:
            raise InputError(f"The dataset has no image {image!r}. Its first is {self._index.images[0]!r}.")
        self._catch_up()
        self._reviewer.open(image)
        self._take_outside_changes()
        self._reviewer.look_again([image])
        self._catch_up()

    def _select(self, finding: Finding) -> None:
        if not isinstance(finding, Finding):
            raise InputError(f"Expected a Finding, from next(), findings() or boxes(), and got {finding!r}.")
        self._go_to(finding.image)
        target = finding._target
        if target.kind is not None:
            applies = finding in self._findings_here(UNDECIDED, FLAGGED)
        else:
            applies = self._copies(finding.class_id, finding.box) == finding._copies
        if not applies:
            raise InputError(
                f"That {finding.kind} box of {finding.image} no longer applies: it was decided or changed."
            )
        self._reviewer.open(finding.image, target)

    def _copies(self, class_id: int, bounds: Bounds) -> int:
        """How many such boxes the image has. It tells when one of two equal boxes has been deleted."""
        return int(same_boxes(self._reviewer.review.comparison.boxes, Box(class_id, np.array(bounds))).sum())

    def _answer(self, finding: Finding, key: Callable[[], Outcome]) -> None:
        self._select(finding)
        review = self._reviewer.review
        if not (review.undecided | review.flagged)[self._reviewer.findings_to_decide()].any():
            raise InputError(f"That box of {finding.image} has no finding to decide.")
        self._press(key)

    def _press(self, key: Callable[..., Outcome], *arguments: object) -> None:
        if locked := self._reviewer.review.document.locked:
            raise InputError(locked)
        if Event.COMMITTED not in (outcome := key(*arguments)).events:
            raise InputError(f"{' '.join(outcome.messages)}.")

    def _known_class(self, class_id: int) -> int:
        if not isinstance(class_id, Integral) or not self._reviewer.has_class(int(class_id)):
            raise InputError(f"There is no class {class_id!r}. Give the id of one of the dataset's classes.")
        return int(class_id)

    def _findings_here(self, *verdicts: int) -> list[Finding]:
        rows = self._index.findings_of(self._reviewer.image)
        return self._findings(rows[np.isin(rows["verdict"], verdicts)])

    def _findings(self, rows: Rows) -> list[Finding]:
        """An image is read only where one of its findings has an outline, and then only once."""
        outlined = lru_cache(1)(lambda image: Outlined(self._session, self._index.images[image]))
        places = sorted(np.flatnonzero(rows["outlined"]).tolist(), key=lambda place: rows["image"][place])
        read = ((place, outlined(rows["image"][place])) for place in places)
        details = {at: (each.subject(rows[at]).border, each.remark(rows[at])) for at, each in read}
        return [self._finding(row, *details.get(place, ())) for place, row in enumerate(rows)]

    def _finding(self, row: Rows, border: Outline | None = None, remark: str = "") -> Finding:
        image, proposed = self._index.images[row["image"]], row["proposed_class"] != NONE
        return Finding(
            image,
            Kind(int(row["kind"])).key,
            rounded(row["box"]),
            int(row["class_id"]),
            rounded(row["proposed_box"]) if proposed else None,
            int(row["proposed_class"]) if proposed else None,
            round(float(row["confidence"]), 4) if proposed else None,
            round(float(row["priority"]), 4),
            border.points if border else None,
            Target.of_row(image, row),
            partial(self._index.ranker.reason, row["evidence"], self._session.dataset.names.label, remark),
        )

    def _box(self, number: int) -> Finding:
        review = self._reviewer.review
        found, kind = review.comparison, Kind(review.comparison.box_kind[number])
        box, match = found.boxes.at(number), int(found.box_match[number])
        detection = None if match == NONE else found.detections.at(match)
        waiting = (found.box == number) & review.undecided & self._reviewer.cursor.ranks.listed
        return Finding(
            review.image,
            kind.key,
            rounded(box.bounds),
            box.class_id,
            detection and rounded(detection.bounds),
            detection and detection.class_id,
            detection and round(detection.score, 4),
            round(float(self._reviewer.cursor.ranks.estimates["priority"][waiting].max(initial=0)), 4),
            box.border.points if box.border else None,
            Target.of_box(review, number),
            partial(naming, found.other, wording.MEANINGS[kind]),
            self._copies(box.class_id, rounded(box.bounds)),
        )


def _box_at(place: _Place) -> Box:
    with suppress(TypeError, ValueError):
        numbers = np.array(list(place), dtype=np.float64)
        if numbers.shape in ((4,), (4, 2)) and np.isfinite(numbers).all() and numbers.max() > 1:
            box = Box(NONE, numbers)
            box = box.with_outline(Outline.of(numbers, oriented=True)) if numbers.ndim == 2 else box
            if min(box.frame[2:4]) > 0:
                return box
    raise InputError(
        f"{place!r} is no box. Give xc, yc, w and h in pixels, not normalised, with w and h above 0, "
        "or an oriented box's four corners."
    )
