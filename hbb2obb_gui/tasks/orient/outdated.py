"""Find the oriented labels that no longer follow their upright boxes."""

from contextlib import closing

from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.formats.base import ORIENTED_FOLDER
from hbb2obb_gui.dataset.labels.diff import match_boxes
from hbb2obb_gui.dataset.labels.objects import CLASS, differences
from hbb2obb_gui.review.journalled import journalled_edits, steps_of
from hbb2obb_gui.review.label_sets import recall_class_ids, upright_source
from hbb2obb_gui.review.open_documents import OpenDocuments
from hbb2obb_gui.review.records import fits_of
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store import guest_store
from hbb2obb_gui.store.records import OrientResult
from hbb2obb_gui.tasks.orient.job import OrientRun


def outdated_fits(review: Review, progress: Progress) -> set[str]:
    """The images whose labels another run of `orient` would change, or can't bring up to date.

    There are none if `orient` didn't make the review's labels. Nothing is written, and no model runs.
    """
    target, chosen = review.dataset, upright_source(review.dataset, review.store)
    if chosen is None:
        return set()
    source = target.with_label_folder(target.path_of(chosen) if chosen else None)
    if not source.has_labels or source.label_folder == target.label_folder:
        review.notify("The upright boxes have gone, so these oriented ones can't be checked against them.")
        return set()
    # A run switches its store from one label folder to the other, which the window's must not do.
    with closing(guest_store(target.root, review.store.folder)) as store:
        own = Review(target, store, review.settings, review.notify)
        recall_class_ids(source, store)
        run = OrientRun(own, source, target, Progress(progress.show, cancelled=progress.cancelled))
        is_current = {
            plan.document.image: not plan.rows.wanted
            and plan.rows.labels().lines == plan.document.labels.lines
            for plan in run.plans()
            if plan.document.exists  # Else it is only unlabelled.
        }
        passed_over = (image for image in target.iter_images() if image not in is_current)
        unknown = {image for image in passed_over if fits_of(own.documents.read(image), store)}
    return unknown | {image for image, current in is_current.items() if not current}


def contradicted_fits(review: Review) -> set[str]:
    """The images with an oriented box whose upright one has been deleted or reclassed in a review.

    `orient` leaves such a box if somebody has corrected it, or another program made it. Marking the image as
    checked vouches for it.
    """
    target, store, chosen = review.dataset, review.store, upright_source(review.dataset, review.store)
    if chosen is None and target.label_set != ORIENTED_FOLDER:
        return set()
    source, found = target.with_label_folder(target.path_of(chosen) if chosen else None), set()
    if source.label_set == target.label_set:
        return set()
    uprights = OpenDocuments(source, store, review.notify)
    for image, edits in journalled_edits(store.journal.of(source.label_set)).items():
        upright, oriented = uprights.read(image, False), review.documents.read(image)
        if not upright.readable or oriented.checked:
            continue
        steps = steps_of((each for each in edits if each.is_work), upright.labels, upright.size)
        partners = match_boxes(oriented.boxes, upright.boxes)
        alone = [None if at in partners else box for at, box in enumerate(oriented.boxes)]
        if match_boxes(alone, [step.old.box for step in steps if step.old and not step.new]):
            found.add(image)
        reclassed = [
            step.new.box
            for step in steps
            if step.old and step.new and CLASS in differences(step.old, step.new)
        ]
        differing = [
            upright.boxes.at(b)
            for a, b in partners.items()
            if oriented.boxes.classes[a] != upright.boxes.classes[b]
        ]
        if not oriented.latest(OrientResult) and match_boxes(differing, reclassed):
            found.add(image)
    return found
