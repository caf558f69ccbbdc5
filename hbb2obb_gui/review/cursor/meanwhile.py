"""Bring the cursor what happens meanwhile: detections, the index's news, and other programs' changes."""

from contextlib import suppress

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.cursor.events import Event
from hbb2obb_gui.review.index.index import Listed, News, Trained
from hbb2obb_gui.review.watcher import Replaced


def detections_arrived(cursor: Cursor, image: str) -> None:
    cursor.review.upkeep.detections_arrived(image)
    if image == cursor.image:
        cursor.refresh()


def saved(cursor: Cursor, images: list[str]) -> None:
    """Saving may have taken another program's changes in."""
    cursor.review.upkeep.look_again(image for image in images if image != cursor.image)
    cursor.note(Event.CHANGED)
    if cursor.image in images:
        cursor.refresh()
        cursor.review.upkeep.put_off(cursor.image)


def work(cursor: Cursor) -> None:
    """One piece of the indexing that was put off. The current image comes first."""
    upkeep = cursor.review.upkeep
    if cursor.image in upkeep.waiting:
        if upkeep.waiting.pop(cursor.image):
            look_for_outside_changes(cursor)
            cursor.refresh()
        cursor.index_image()
    else:
        upkeep.work()
    cursor.note(Event.INDEXED)
    cursor.enter_queue()
    if not upkeep.waiting:
        cursor.grow_strip()


def take(cursor: Cursor, news: News) -> None:
    """Take in news from the process that fills the index."""
    index = cursor.review.index
    cursor.review.upkeep.take(news)
    cursor.note(Event.LISTED if isinstance(news, Listed) else Event.INDEXED)
    if isinstance(news, Trained):
        cursor.refresh()
    elif not isinstance(news, Listed):
        cursor.enter_queue()
    elif index.is_listed and index.images and cursor.image not in index.numbers:
        cursor.open(index.images[0])  # The remembered image lies outside the part under review.
    if not cursor.review.upkeep.has_work:
        cursor.grow_strip()


def look_for_outside_changes(cursor: Cursor) -> None:
    """Look at the current image's files and decisions, and at the files that all images share."""
    documents, shown = cursor.review.documents, cursor.compared.document
    if cursor.inputs.is_mid_edit() or follow_shared_files(cursor):
        return
    try:
        now = documents.sync(cursor.image)
    except ReviewError:  # Saving meets the error again, and then tells or asks.
        return
    if (now.saved, now.records, now.locked) != (shown.saved, shown.records, shown.locked):
        cursor.start_afresh()
        if now.saved != shown.saved and not shown.dirty:
            cursor.say(f"Reloaded {documents.file_of(cursor.image)}, which another program changed")


def follow_shared_files(cursor: Cursor) -> bool:
    """Take in other programs' changes. Gives whether they have outdated what is on screen."""
    replaced = cursor.review.watcher.take_news()
    for each in replaced:
        cursor.note(Event[f"{each.name}_REPLACED"])
    if not replaced & ~Replaced.STORE:
        return False
    with suppress(ReviewError):  # Saving meets the error again, and then tells or asks.
        cursor.review.documents.sync(cursor.image)
    cursor.start_afresh()
    what = str(next(iter(replaced & ~Replaced.STORE)).name).lower()
    cursor.say(f"Another program changed the {what}: look again")
    return True
