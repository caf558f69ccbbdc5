"""Take over the edits that a killed window or script left unsaved in the store."""

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.review.open_documents import LostWork
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.journal import Unsaved


def recover(review: Review) -> list[str]:
    """Bring back what dead launches left unsaved, with their undo steps. Gives the images."""
    journal, adopted = review.store.journal, list[Unsaved]()
    if not _abandoned(review):
        return []
    try:
        with review.store.locks.writing():  # Two new windows must not both take them.
            adopted += (each for each in _abandoned(review) if _take_over(review, each))
    except ReviewError as error:
        review.notify(f"Unsaved changes wait in the store. {error}")
    is_renumbered = bool(adopted) and review.outside.follow_names_since_recovered_edits()
    recovered = [each for each in adopted if _lacks_edits(review, each.image)]
    for launch in dict.fromkeys(launch for each in recovered for launch in journal.lineage(each.launch)):
        for entry in journal.entries(launch=launch):
            # Earlier steps are in the classes of before a remap or a renumbering.
            is_outdated = is_renumbered or review.outside.renumberings.since(entry.id)
            if is_outdated or entry.operation.kind.is_batch:
                review.steps.clear()
            else:
                review.steps.record(entry.operation)
    return list(dict.fromkeys(each.image for each in recovered))


def _abandoned(review: Review) -> list[Unsaved]:
    """The unsaved edits of launches that have died, except those made under another `--hbb_dir`."""
    waiting = review.store.journal.unsaved()
    living = review.store.locks.living() if waiting else ()
    return [u for u in waiting if u.launch not in living and u.file == review.documents.file_of(u.image)]


def _take_over(review: Review, unsaved: Unsaved) -> bool:
    """Adopt a dead launch's edits to an image. Gives whether that was possible."""
    image = unsaved.image
    try:
        if image in review.documents.unsaved_images():  # Two launches died on one image.
            review.documents.save([image])
        review.documents.adopt(unsaved)
    except LostWork as error:
        review.notify(f"{error} Its label file is as it was last saved.")
        return False
    except ReviewError as error:
        review.notify(f"Unsaved changes to {image} wait in the store. {error}")
        return False
    return True


def _lacks_edits(review: Review, image: str) -> bool:
    """Join adopted edits with the label file as it is now, and give whether it lacks any of them."""
    try:
        return review.documents.sync(image).dirty
    except ReviewError:  # Saving raises it again, where the annotator can answer.
        return True
