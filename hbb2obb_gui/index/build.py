"""Work through a whole dataset from start to end, as the commands do."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from hbb2obb_gui.errors import InputError, Problem
from hbb2obb_gui.index.index import FindingIndex
from hbb2obb_gui.progress import Progress
from hbb2obb_gui.review.detections import ModelSource, PredictionSource
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store.changes import ORPHAN
from hbb2obb_gui.words import listed

DETECTING = "Detecting"
_BOXES_AT_ONCE = 5_000


def list_images(session: Session, progress: Progress) -> list[str]:
    images: list[str] = []
    for image in session.dataset.iter_images():
        progress("Listing the images", len(images), 0)
        images.append(image)
    return images


def detect_missing(
    session: Session,
    images: Sequence[str],
    progress: Progress,
    ready: Callable[[str], None] = lambda image: None,
) -> tuple[int, list[Problem]]:
    """Run the model on the images that the cache lacks. Gives how many it detected on, and the unreadable.

    `ready` gets each of the other images, as soon as its detections can be looked up.
    """
    source = session.source
    if source is None or isinstance(source, PredictionSource):
        return 0, []
    missing, problems = list[str](), []
    for done, image in enumerate(images, start=1):
        try:
            cached = source.lookup(image) is not None
        except InputError as error:
            problems.append(Problem(image, None, str(error)))
        else:
            (ready if cached else missing.append)(image)
        progress("Checking the cache", done, len(images))
    detected = 0
    if missing and isinstance(source, ModelSource):
        source.load()
        progress(DETECTING, 0, len(missing))
        for done, (image, failure) in enumerate(source.detect_many(missing), start=1):
            if failure:
                problems.append(Problem(image, None, str(failure)))
            else:
                detected += 1
                ready(image)
            progress(DETECTING, done, len(missing))
    return detected, problems


def survey_all(
    session: Session, survey: FindingIndex, progress: Progress, *, quick: bool = False
) -> Iterator[ImageReview]:
    """Fit the ranking and fill the survey, which already lists the images. Gives each review in passing."""
    survey.fit(survey.images, lambda: progress("Fitting the ranking"))
    batch: list[ImageReview] = []
    boxes = 0
    for done, image in enumerate(survey.images, start=1):
        batch.append(review := session.review(image, quick=quick))
        boxes += 10 + len(review.comparison.boxes) + len(review.comparison.detections)
        progress("Comparing", done, len(survey.images))
        if boxes >= _BOXES_AT_ONCE or done == len(survey.images):
            survey.put_all(batch)
            yield from batch
            batch, boxes = [], 0


def orphan_labels(session: Session, images: Iterable[str]) -> dict[str, bool]:
    """The label files that have no image, and whether the annotator has dismissed each."""
    files = map(session.dataset.relative, session.dataset.orphan_labels(images))
    return {file: any(d.subject == ORPHAN for d in session.store.journal.decisions(file)) for file in files}


def source_warnings(session: Session, survey: FindingIndex) -> list[str]:
    """What a finished survey shows to be wrong with the detections as a whole."""
    source, summaries = session.source, survey.summaries
    if source is None:
        return []
    warnings = []
    readable, detected = int(summaries["readable"].sum()), int(summaries["detected"].sum())
    if detected < readable and not isinstance(source, ModelSource):
        warnings.append(
            f"The predictions are partial: they cover {detected:,} of {readable:,} images. "
            "The boxes of the others are unchecked."
        )
    if strays := source.unmatched(survey.images):
        warnings.append(f"Some predictions name no image of this dataset: {listed(strays, 3)}.")
    return warnings
