"""What is known of every image of the dataset: its counts, its boxes and its ranked findings."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap

import numpy as np

from hbb2obb_gui.errors import Problem
from hbb2obb_gui.findings.compare import Comparison
from hbb2obb_gui.geometry import Floats, Indices, Mask
from hbb2obb_gui.index.table import DEAD, ImageRows, Rows, grown, select
from hbb2obb_gui.ranking.evidence import NO_EVIDENCE
from hbb2obb_gui.ranking.ranker import Evidence, Ranker, image_priority
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store.changes import Verdict

FITTED_ON_IMAGES = 500
RERANKED_AT_ONCE = 5_000
VERDICTS = (None, *Verdict)  # A finding's `verdict` field indexes this.
UNDECIDED, FLAGGED = 0, VERDICTS.index(Verdict.FLAG)

_FLAGS = ("surveyed", "detected", "checked", "readable", "labelled")
_COUNTS = ("width", "height", "boxes", "matched", "missed", "extra", "conflicts")
_PROGRESS = ("findings", "undecided", "flagged", "problems")  # Weak findings aren't counted.
SUMMARY = np.dtype(
    [*((n, "?") for n in _FLAGS), *((n, "i4") for n in _COUNTS + _PROGRESS), ("priority", "f4")]
)
BOX = np.dtype([("image", "i4"), ("class_id", "i4"), ("box", "f4", 4)])
FINDING = np.dtype(
    [
        ("image", "i4"),
        ("kind", "i1"),
        ("weak", "?"),
        ("verdict", "i1"),
        ("class_id", "i4"),
        ("box", "f4", 4),  # xc yc w h in pixels, as `Comparison.rows`.
        ("proposed_class", "i4"),  # The detection's, or NONE.
        ("proposed_box", "f4", 4),
        ("confidence", "f4"),  # NaN without a detection.
        ("priority", "f4"),
        (
            "evidence",
            "f4",
            NO_EVIDENCE.shape[1:],
        ),
    ]
)


@dataclass(frozen=True)
class Ranks:
    """Per finding of one image."""

    evidence: Evidence
    priority: Floats
    listed: Mask  # False for the weak findings that don't earn a place in the queue.


class FindingIndex:
    """Images are known by their number in `images`. Any thread may call any method."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._lock = threading.Lock()
        self._summaries: Rows = np.zeros(0, SUMMARY)
        self._findings, self._boxes = ImageRows(FINDING), ImageRows(BOX)
        self._problems: dict[int, list[Problem]] = {}
        self._latest: tuple[Comparison, Ranker, Ranks] | None = None
        self.images: list[str] = []
        self.numbers: dict[str, int] = {}
        self.ranker = Ranker.fit([], session.rules)

    def add_images(self, images: Iterable[str]) -> None:
        with self._lock:
            images = [image for image in images if image not in self.numbers]
            self._summaries = grown(self._summaries, len(self.images) + len(images))
            first = len(self.images)
            self.images += images
            self.numbers.update(zip(images, range(first, len(self.images)), strict=True))

    def fit(self, images: Sequence[str], pause: Callable[[], None] = lambda: None) -> None:
        """Fit the ranking to an even sample of `images`. Images surveyed before must be surveyed again."""
        sample = []
        for image in images[:: len(images) // (FITTED_ON_IMAGES + 1) + 1]:
            pause()
            sample.append(self._session.review(image, quick=True).comparison)
        self.ranker = Ranker.fit(sample, self._session.rules, pause)

    def rank(self, review: ImageReview) -> Ranks:
        ranker, latest = self.ranker, self._latest
        if latest and latest[0] is review.comparison and latest[1] is ranker:  # Most decisions change no box.
            return _with_answers(latest[2], review)
        [ranks] = _ranked(ranker, [review])
        self._latest = review.comparison, ranker, ranks
        return _with_answers(ranks, review)

    def put_all(self, reviews: Sequence[ImageReview], pause: Callable[[], None] = lambda: None) -> list[bool]:
        """As `put` for each. Ranking one finding costs as much as ranking hundreds, so this is quicker."""
        results = []
        for review, ranks in zip(reviews, _ranked(self.ranker, reviews, pause), strict=True):
            pause()
            results.append(self.put(review, _with_answers(ranks, review)))
        return results

    def put(self, review: ImageReview, ranks: Ranks | None = None) -> bool:
        """Gives False where the review is out of date: the annotator has changed the image meanwhile."""
        number = self.numbers.get(review.image)
        if number is None:
            return True
        findings, problems = _finding_rows(review, ranks or self.rank(review)), review.problems
        boxes = np.zeros(len(review.comparison.boxes), BOX)
        boxes["class_id"], boxes["box"] = review.comparison.boxes.classes, review.comparison.boxes.bounds
        with self._lock:
            if self._session.documents.held.get(review.image, review.document) is not review.document:
                return False
            self._findings.put(number, findings)
            self._boxes.put(number, boxes)
            self._summaries[number] = _summary(review, findings, len(problems))
            if problems:
                self._problems[number] = problems
            else:
                self._problems.pop(number, None)
        return True

    def learn(self, evidence: Evidence, was_error: Mask, pause: Callable[[], None] = lambda: None) -> None:
        """Rank everything again, in the light of the annotator's answers."""
        self.ranker = self.ranker.with_feedback(evidence, was_error)
        for start in range(0, len(self._findings.all), RERANKED_AT_ONCE):
            pause()
            with self._lock:
                rows = self._findings.all[start : start + RERANKED_AT_ONCE]
                rows["priority"] = self.ranker.priority(np.ascontiguousarray(rows["evidence"]))
        for number in np.flatnonzero(self.summaries["priority"]).tolist():
            pause()
            with self._lock:
                self._summaries["priority"][number] = _image_priority(self._findings.of(number))

    @property
    def summaries(self) -> Rows:
        """Per image, as IMAGE: a live view."""
        return self._summaries[: len(self.images)]

    def findings(self, *verdicts: int, kind: int | None = None, class_id: int | None = None) -> Rows:
        """A copy of the FINDING rows with these verdicts (default: all), by falling priority."""
        with self._lock:
            rows = self._findings.all
            rows = select(rows, self._mask(rows, verdicts, kind, class_id))
        return select(rows, np.lexsort((rows["image"], -rows["priority"])))  # Too slow to do under the lock.

    def boxes(self, class_id: int) -> Rows:
        """A copy of one class's hand-drawn boxes, as BOX rows."""
        with self._lock:
            rows = self._boxes.all
            return select(rows, (rows["class_id"] == class_id) & (rows["image"] != DEAD))

    def class_counts(self) -> dict[int, int]:
        """The number of hand-drawn boxes of each class."""
        with self._lock:
            rows = self._boxes.all
            classes = rows["class_id"][rows["image"] != DEAD]
        return dict(zip(*(part.tolist() for part in np.unique(classes, return_counts=True)), strict=True))

    def images_with(self, kind: int | None, class_id: int | None) -> Indices:
        """Those with an undecided finding of the kind and class or, with no kind, any box of the class."""
        with self._lock:
            rows = self._findings.all
            found = np.zeros(len(self.images), dtype=bool)
            found[rows["image"][self._mask(rows, (UNDECIDED,), kind, class_id) & ~rows["weak"]]] = True
            if kind is None:
                boxes = self._boxes.all
                found[boxes["image"][(boxes["class_id"] == class_id) & (boxes["image"] != DEAD)]] = True
        return np.flatnonzero(found)

    def problems(self) -> list[Problem]:
        return [problem for _, problem in self.problems_by_image()]

    def problems_by_image(self) -> list[tuple[str, Problem]]:
        with self._lock:
            return [
                (self.images[n], problem) for n in sorted(self._problems) for problem in self._problems[n]
            ]

    @staticmethod
    def _mask(rows: Rows, verdicts: Sequence[int], kind: int | None, class_id: int | None) -> Mask:
        mask = rows["image"] != DEAD
        if verdicts:
            mask &= np.isin(rows["verdict"], verdicts)
        if kind is not None:
            mask &= rows["kind"] == kind
        if class_id is not None:
            mask &= rows["class_id"] == class_id
        return np.asarray(mask)


def _ranked(
    ranker: Ranker, reviews: Sequence[ImageReview], pause: Callable[[], None] = lambda: None
) -> list[Ranks]:
    evidence = []
    for review in reviews:
        pause()
        evidence.append(ranker.describe(review.comparison) if len(review.comparison) else NO_EVIDENCE)
    priority, listed = ranker.rank(np.concatenate([NO_EVIDENCE, *evidence]))
    spans = starmap(slice, pairwise(accumulate(map(len, evidence), initial=0)))
    return [Ranks(each, priority[span], listed[span]) for each, span in zip(evidence, spans, strict=True)]


def _with_answers(ranks: Ranks, review: ImageReview) -> Ranks:
    """A weak finding that has been decided stays in sight."""
    if not review.document.decisions:
        return ranks
    answered = np.array([bool(d and d.verdict is not Verdict.CHECKED) for d in review.decisions], dtype=bool)
    return Ranks(ranks.evidence, ranks.priority, ranks.listed | answered)


def _finding_rows(review: ImageReview, ranks: Ranks) -> Rows:
    found = review.comparison
    rows = np.zeros(len(found), FINDING)
    if not len(found):
        return rows
    proposals = found.proposals
    rows["kind"], rows["weak"] = found.kind, found.weak
    rows["verdict"] = [VERDICTS.index(decision and decision.verdict) for decision in review.decisions]
    rows["class_id"], rows["box"] = found.subjects.classes, found.subjects.bounds
    rows["proposed_class"], rows["proposed_box"] = proposals.classes, proposals.bounds
    rows["confidence"], rows["priority"], rows["evidence"] = proposals.scores, ranks.priority, ranks.evidence
    return select(rows, ranks.listed)


def _summary(review: ImageReview, findings: Rows, problems: int) -> tuple[object, ...]:
    document, found = review.document, review.comparison
    verdicts = findings["verdict"][~findings["weak"]].tolist()
    return (
        *(True, found.detected, document.checked, document.readable, document.exists),
        *(*document.size, len(found.boxes), *found.counts[0]),
        *(len(verdicts), verdicts.count(UNDECIDED), verdicts.count(FLAGGED), problems),
        _image_priority(findings),
    )


def _image_priority(findings: Rows) -> float:
    waiting = findings["priority"][findings["verdict"] == UNDECIDED]
    return image_priority(waiting.astype(np.float64)) if len(waiting) else 0.0
