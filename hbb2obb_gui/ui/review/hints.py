"""What the keys will do in the present state of the review."""

from collections.abc import Callable

from hbb2obb_gui.boxes import Form
from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.reviewer import wording
from hbb2obb_gui.reviewer.reviewer import Reviewer
from hbb2obb_gui.store.changes import LEFT_OUT
from hbb2obb_gui.ui.panels.hint_line import Hint
from hbb2obb_gui.words import counted

KeyOf = Callable[[str], str]


def review_hints(reviewer: Reviewer, key: KeyOf) -> list[Hint]:
    cursor, names = reviewer.cursor, reviewer.class_name
    findings = reviewer.findings_to_decide()
    boxes = [shape for shape in cursor.in_hand if shape >= 0]
    hints: list[Hint] = [
        (key("mark_checked"), "audit: every box is checked, and no object lacks one")
    ] * reviewer.is_to_audit
    if cursor.dispute and findings:
        versions = [(key(f"class_{at}"), text) for at, text in enumerate(cursor.dispute.told(names)[:9], 1)]
        return [
            *versions,
            (key("reject"), "leave it as it is"),
            (key("next_finding"), "skip"),
            (key("flag"), "flag"),
        ]
    if len(findings) == 1:
        hints += _answers(key, *wording.effects(reviewer.review, findings[0], names))
    elif findings:
        hints += [
            (key("accept"), f"accept {counted(len(findings), 'finding')}"),
            (key("reject"), "reject them"),
        ]
    elif not cursor.selection:
        hints += [("", standing(reviewer)), _going_on(reviewer, key)]
        if reviewer.is_visible and not reviewer.review.document.locked:
            hints.append((key("draw"), "draw a box"))
        hints += [(key("leave_out"), "take it in again")] * bool(reviewer.review.document.mark(LEFT_OUT))
    else:
        hints.append((key("accept"), "back to the findings"))
    if len(boxes) == 1 and cursor.conversions and reviewer.is_visible:
        hints.append((key("candidate"), "next candidate"))
        if not cursor.selection:
            hints += [(key("snap"), "snap"), (key("rotate_right"), "rotate"), ("Shift+arrows", "resize")]
    if boxes and reviewer.is_visible:
        duplicate = not cursor.selection and reviewer.review.kind_of(findings[0]) is Kind.DUPLICATE
        what = (
            counted(len(boxes), "box", "boxes")
            if len(boxes) > 1
            else "the later box"
            if duplicate
            else "the box"
        )
        hints.append((key("delete"), f"delete {what}"))
    if cursor.in_hand and reviewer.is_visible:
        hints.append((key("pick_class"), "set the class" if boxes else "add as another class"))
    if cursor.selection:
        hints.append(("Arrows", "nudge"))
        if cursor.shapes.of(cursor.selection).oriented.all():
            hints.append((key("rotate_right"), "rotate"))
        hints.append((key("snap"), "snap"))
    elif findings:
        hints += [(key("next_finding"), "skip"), (key("flag"), "flag")]
    return hints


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


def drawing_hints(reviewer: Reviewer, key: KeyOf) -> list[Hint]:
    form = reviewer.review.document.labels.form
    return [
        ("", f"Drag to draw: {reviewer.class_name(reviewer.drawing_class)}{wording.LACKING.get(form, '')}"),
        *[("Shift+drag", "at a slant, from end to end")] * (form is Form.ORIENTED),
        ("Click", "box an object"),
        (key("pick_class"), "another class"),
        (key("escape"), "cancel"),
    ]


def proposal_hints(reviewer: Reviewer, key: KeyOf) -> list[Hint]:
    cursor = reviewer.cursor
    assert cursor.proposal
    shapes, _, title = cursor.proposal
    taking = (
        f"take {'it' if len(shapes) == 1 else 'them'}"
        if shapes
        else f"add this {reviewer.class_name(reviewer.drawing_class)}"
    )
    hints = [("", title), (key("accept"), taking), (key("escape"), "drop the proposal")]
    return hints + [(key("candidate"), "next candidate")] * (len(shapes) == len(cursor.conversions) == 1)


def gallery_hints(key: KeyOf, effects: tuple[str, str] | None) -> list[Hint]:
    """Hand-drawn boxes have no `effects`: there is nothing to accept, reject or flag."""
    others = {"delete": "delete the box", "pick_class": "set the class"} | (
        {"flag": "flag"} if effects else {}
    )
    others |= {"alike": "more like this", "gallery": "back"}
    return [
        *(_answers(key, *effects) if effects else ()),
        *((key(name), text) for name, text in others.items()),
    ]


def _answers(key: KeyOf, accept: str, reject: str) -> list[Hint]:
    if not accept:
        return [("", "It can't be reshaped here"), (key("reject"), reject)]
    if accept == reject:
        return [(f"{key('accept')} or {key('reject')}", accept)]
    return [(key("accept"), accept), (key("reject"), reject)]


def _going_on(reviewer: Reviewer, key: KeyOf) -> Hint:
    if reviewer.has_next_in_queue:
        return key("accept"), "next in the queue"
    if not reviewer.cursor.at_end and len(reviewer.cursor.waiting):
        return key("accept"), "first of them"
    if reviewer.is_last_image:
        return key("next_undecided"), "last image: look for undecided ones"
    return key("next_image" if reviewer.awaits_detections else "accept"), "next image"
