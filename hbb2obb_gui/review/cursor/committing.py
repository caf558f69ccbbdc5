"""Do, undo or redo a step while a cursor is on screen, and keep the cursor in step with it."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from hbb2obb_gui.core.progress import SILENT, Progress
from hbb2obb_gui.dataset.labels.merge import Clash
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.compared_image import ComparedImage
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.cursor.events import StaleView
from hbb2obb_gui.review.document import BothChanged
from hbb2obb_gui.store.changes import Operation
from hbb2obb_gui.store.records import Decision

QUICK_STEP_IMAGES = 8  # A step that spans more goes through `Inputs.wait_for`.
_Result = TypeVar("_Result")


def commit(cursor: Cursor, act: Callable[[Progress], str], images: int = 1) -> str:
    """Run an act of the review that changes so many images, and say what it did."""
    _stop_if_outdated(cursor)
    done = _run(cursor, act, images)
    if done:
        cursor.say(done)
    return done


def undo(cursor: Cursor, go_there: bool = True) -> None:
    _reverse(cursor, True, go_there)


def redo(cursor: Cursor, go_there: bool = True) -> None:
    _reverse(cursor, False, go_there)


def _stop_if_outdated(cursor: Cursor) -> None:
    if cursor.follow_shared_files():
        raise StaleView


def _run(cursor: Cursor, task: Callable[[Progress], _Result], images: int) -> _Result:
    result: _Result = task(SILENT) if images <= QUICK_STEP_IMAGES else cursor.inputs.wait_for(task)
    if result:
        cursor.follow_step()
    return result


def _reverse(cursor: Cursor, is_undo: bool, go_there: bool) -> None:
    review, choose_sides = cursor.review, cursor.inputs.choose_sides
    _stop_if_outdated(cursor)
    stack = review.steps.done if is_undo else review.steps.undone
    if not stack:
        return cursor.say(f"Nothing to {'undo' if is_undo else 'redo'}")
    images = [change.image for change in stack[-1].changes]
    stays = cursor.image in images or images[0] not in review.index.numbers
    before = review.as_seen(cursor.image if stays else images[0])
    keep_ours, operation = dict[Clash, bool](), None
    reverse = partial(review.undo if is_undo else review.redo, keep_ours if choose_sides else None)
    while not operation:
        try:
            operation = _run(cursor, reverse, len(set(images)))
        except BothChanged as clash:
            answers = choose_sides(clash) if choose_sides else None
            if not answers:
                return cursor.say(f"Not {'undone' if is_undo else 'redone'}: {stack[-1].description}")
            keep_ours.update(answers)
    if go_there:
        _show_effect(cursor, before, operation, is_undo)
    cursor.say(f"{'Undone' if is_undo else 'Redone'}: {operation.description}")


def _show_effect(cursor: Cursor, before: ComparedImage, operation: Operation, is_undo: bool) -> None:
    """An undone finding is current again, and an undone edit shows its box."""
    image, view = before.image, cursor.view
    here, after, was_open = image == cursor.image, cursor.review.as_seen(image), _open_findings(before)
    answered = any(
        not isinstance(each, Decision) or (each.kind and not each.is_answer_by_edit)
        for change in operation.changes
        for each in change.removed
    )
    reopened = [
        (bool(after.comparison.weak[finding]), finding)
        for its_id, finding in _open_findings(after).items()
        if its_id not in was_open and (answered or not after.comparison.weak[finding])
    ]
    old_rows = set(map(tuple, before.comparison.boxes.rows().tolist()))
    rows = map(tuple, after.comparison.boxes.rows().tolist())
    moved, target = [box for box, row in enumerate(rows) if row not in old_rows], None
    if here and moved and set(moved) <= set(view.selection):
        cursor.show(view.selecting(view.selection))  # The annotator is still at work on these.
    elif is_undo and reopened:
        target = Finding.of(after, min(reopened)[1])
    elif is_undo and len(moved) == 1:
        target = Finding.of_box(after, moved[0])
    elif here and not view.selection and (view.current is None or not after.undecided[view.current]):
        cursor.show(view.advanced(view.following()))
    cursor.open(image, target)


def _open_findings(compared: ComparedImage) -> dict[int, int]:
    """Their positions, by id."""
    return {its_id: at for its_id, at in compared.comparison.positions.items() if compared.undecided[at]}
