"""What can be done in the present state of the review, for the buttons under the canvas and its menu."""

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.core.words import counted, naming
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.review.reviewer import wording
from hbb2obb_gui.review.reviewer.reviewer import Reviewer
from hbb2obb_gui.store.changes import LEFT_OUT
from hbb2obb_gui.ui.panels.hint_line import Hint, applying
from hbb2obb_gui.ui.review.forecast import BulkForecast

Offer = tuple[str, list[Hint]]  # A sentence on what is on screen, and what can be done with it.
_AUDIT = Hint("mark_checked", "audit: every box is checked, and no object lacks one")
MOVING_ON = [
    Hint("next_image", "next image"),
    Hint("previous_image", "previous image"),
    Hint("fit", "fit the image"),
]
_LATER = [Hint("next_finding", "skip"), Hint("flag", "flag")]


def review_hints(reviewer: Reviewer, forecast: BulkForecast) -> Offer:
    cursor, names = reviewer.cursor, reviewer.class_name
    findings, audit = reviewer.findings_to_decide(), [_AUDIT] * reviewer.is_to_audit
    if not (cursor.in_hand and reviewer.is_visible):
        hints = image_hints(reviewer)
        return standing(reviewer), [_going_on(reviewer), *hints[:1], *audit, *hints[1:]]
    if not findings:
        moving = "Drag the selection, or nudge it with the arrows"
        return moving, [Hint("accept", "back to the findings"), *audit, *box_hints(reviewer, forecast)]
    if len(findings) > 1:
        several = counted(len(findings), "finding")
        accept, reject = forecast.text("accept", f"accept {several}"), forecast.text("reject", "reject them")
        return f"{len(cursor.selection):,} boxes are selected", [
            *answer_hints(accept, reject, counts=True),
            *box_hints(reviewer, forecast),
            Hint("flag", f"flag {several}"),
        ]
    meaning = wording.meaning(reviewer.review, findings[0], names)
    accept, reject = wording.effects(reviewer.review, findings[0], names)
    if cursor.dispute:
        versions = [Hint(f"class_{at}", text) for at, text in enumerate(cursor.dispute.told(names)[:9], 1)]
        return meaning, [*answer_hints(accept, reject), *versions, *_LATER]
    meaning += ". It can't be reshaped here" * (not accept)
    return meaning, [*answer_hints(accept, reject), *audit, *box_hints(reviewer, forecast), *_LATER]


def answer_hints(accept: str, reject: str, counts: bool = False) -> list[Hint]:
    """A key with no text does nothing."""
    if accept == reject:
        return applying({Hint("accept", accept, "reject", counts): accept})
    return applying(
        {Hint("accept", accept, counts=counts): accept, Hint("reject", reject, counts=counts): reject}
    )


def whole_image_hints(reviewer: Reviewer, forecast: BulkForecast) -> list[Hint]:
    """For the keys that decide several of the image's findings, whatever is selected."""
    cursor = reviewer.cursor
    if not reviewer.is_visible or reviewer.review.document.locked:
        return []
    extras, findings = len(cursor.waiting_extras), len(cursor.to_check_off)
    offers = {
        Hint("accept_extras", forecast.text("accept_extras", f"accept {extras:,} extras")): extras > 1,
        Hint("reject_extras", forecast.text("reject_extras", "reject them")): extras > 1,
        Hint("mark_checked", f"check off {findings:,} findings"): findings > 1,
    }
    return applying(offers)


def box_hints(reviewer: Reviewer, forecast: BulkForecast) -> list[Hint]:
    """For the boxes in hand."""
    cursor, review = reviewer.cursor, reviewer.review
    boxes = [shape for shape in cursor.in_hand if shape >= 0]
    if review.document.locked:
        return []
    what = "the box"
    if (
        not cursor.selection
        and cursor.current is not None
        and review.kind_of(cursor.current) is Kind.DUPLICATE
    ):
        what = "the later box"
    shapes, is_editing = cursor.shapes.of(cursor.in_hand), bool(cursor.selection or cursor.conversions)
    can_reshape = is_editing and not any(box.form is Form.POLYGON for box in shapes[:50])
    moving, set_class = "move to the detection", "set the class" if boxes else "add as another class"
    if len(cursor.selection) > 1:
        moving, set_class = forecast.text("take_detection", moving), forecast.text("pick_class", set_class)
        what = counted(len(boxes), "box", "boxes")
    offers = {
        Hint("candidate", "next candidate"): len(boxes) == 1 and cursor.conversions,
        Hint("take_detection", naming(review.comparison.other, moving)): can_reshape
        and moving
        and cursor.matches_to_take,
        Hint("pick_class", set_class): set_class,
        Hint("delete", f"delete {what}"): boxes,
        Hint("rotate_right", "rotate"): is_editing and shapes.oriented.all(),
        Hint("snap", "snap"): can_reshape,
    }
    return applying(offers)


def copying_hints(reviewer: Reviewer) -> list[Hint]:
    has_boxes = max(reviewer.cursor.in_hand, default=-1) >= 0
    return [Hint("copy", "copy"), Hint("duplicate", "duplicate")] * has_boxes


def image_hints(reviewer: Reviewer) -> list[Hint]:
    """For the image as a whole."""
    document, copied = reviewer.review.document, reviewer.to_paste
    can_edit = reviewer.is_visible and not document.locked
    offers = {
        Hint("draw", "draw a box"): can_edit,
        Hint("paste", f"paste {wording.boxes_named(copied, reviewer.class_name)}"): can_edit and copied,
        Hint("select_all", "select all"): reviewer.is_visible and len(reviewer.review.comparison.boxes) > 1,
        Hint("previous_boxes", "previous image's boxes"): can_edit and reviewer.previous_image,
        Hint("mark_checked", "mark as checked"): can_edit
        and reviewer.can_be_checked
        and not reviewer.is_to_audit,
        Hint("leave_out", "take it in again"): document.mark(LEFT_OUT),
    }
    return applying(offers)


def standing(reviewer: Reviewer) -> str:
    """How far the image is, for when no finding is current."""
    review, waiting = reviewer.review, len(reviewer.cursor.waiting)
    if mark := review.document.mark(LEFT_OUT):
        return "This image is left out" + f": {mark.note}" * bool(mark.note)
    if not reviewer.is_visible or not review.document.readable:
        return "" if reviewer.is_loading else "Nothing can be decided here"
    if waiting:
        return f"{counted(waiting, 'finding')} still undecided"
    if flagged := int(review.flagged.sum()):
        return f"Done, but for {counted(flagged, 'flagged finding')}"
    if hidden := int((review.undecided & ~review.comparison.weak & ~reviewer.cursor.ranks.muted).sum()):
        return f"Done, but for {counted(hidden, 'hidden finding')}"
    if reviewer.is_to_audit:
        return "This image is in the audit's sample"
    if review.document.checked:
        return "✓ This image is checked"
    if reviewer.awaits_detections:
        return "Waiting for the detector…"
    if not review.comparison.detected:
        return f"Not compared with {review.comparison.other or 'any detector'}"
    if unchecked := reviewer.cursor.unchecked:
        other = review.comparison.other or "The detector"
        return f"{other} says nothing of {counted(unchecked, 'box', 'boxes')} here"
    return "✓ This image is done"


def drawing_hints(reviewer: Reviewer, has_corner: bool) -> Offer:
    form = reviewer.review.document.labels.form
    what = reviewer.class_name(reviewer.drawing_class) + wording.LACKING.get(form, "")
    hints = [Hint("pick_class", "another class"), Hint("escape", "cancel")]
    if has_corner:
        return f"Click the opposite corner to draw: {what}", [Hint("snap", "box the object there"), *hints]
    slanted = ". Shift+drag from end to end for a slant" * (form is Form.ORIENTED)
    return f"Drag, or click two corners, to draw: {what}{slanted}", hints


def proposal_hints(reviewer: Reviewer, has_corner: bool) -> Offer:
    cursor = reviewer.cursor
    assert cursor.proposal
    shapes, boxes, title, is_copy = cursor.proposal
    if is_copy:
        title = f"Click a box to leave it out. {title}"
        taking = f"add {wording.boxes_named(boxes, reviewer.class_name)}"
    elif shapes:
        taking = f"take {'it' if len(shapes) == 1 else 'them'}"
    else:
        title += ". Take it, or click the opposite corner of your own" * has_corner
        taking = f"add this {reviewer.class_name(reviewer.drawing_class)}"
    hints = [Hint("accept", taking), Hint("escape", "drop the proposal")]
    return title, hints + [Hint("candidate", "next candidate")] * (
        len(shapes) == len(cursor.conversions) == 1
    )


def _going_on(reviewer: Reviewer) -> Hint:
    if reviewer.has_next_in_queue:
        return Hint("accept", "next in the queue")
    if not reviewer.cursor.at_end and len(reviewer.cursor.waiting):
        return Hint("accept", "first of them")
    if reviewer.is_last_image:
        return Hint("next_undecided", "next image with findings")
    return Hint("next_image" if reviewer.awaits_detections else "accept", "next image")
