"""What the keys will do in the present state of the review."""

from collections.abc import Callable

from hbb2obb_gui.findings.compare import Kind
from hbb2obb_gui.ui.panels.hint_line import Hint
from hbb2obb_gui.ui.review import wording
from hbb2obb_gui.ui.review.controller import Desk
from hbb2obb_gui.words import counted

KeyOf = Callable[[str], str]


def review_hints(desk: Desk, key: KeyOf) -> list[Hint]:
    cursor, names = desk.cursor, desk.session.dataset.names.label
    findings = desk.findings_to_decide()
    boxes = [shape for shape in cursor.targets() if shape >= 0]
    hints: list[Hint] = []
    if len(findings) == 1:
        accept, reject = (wording.outcome(desk.review, findings[0], yes, names)[0] for yes in (True, False))
        hints += _answers(key, accept, reject)
    elif findings:
        hints += [
            (key("accept"), f"accept {counted(len(findings), 'finding')}"),
            (key("reject"), "reject them"),
        ]
    elif not cursor.selection:
        hints += [("", wording.standing(desk)), _going_on(desk, key)]
        if desk.is_visible and not desk.review.document.locked:
            hints.append((key("draw"), "draw a box"))
    else:
        hints.append((key("accept"), "back to the findings"))
    if boxes and desk.is_visible:
        duplicate = not cursor.selection and desk.review.kind_of(findings[0]) is Kind.DUPLICATE
        what = (
            counted(len(boxes), "box", "boxes")
            if len(boxes) > 1
            else "the later box"
            if duplicate
            else "the box"
        )
        hints.append((key("delete"), f"delete {what}"))
    if cursor.targets() and desk.is_visible:
        hints.append((key("pick_class"), "set the class" if boxes else "add as another class"))
    if cursor.selection:
        hints.append(("Arrows", "nudge"))
    elif findings:
        hints += [(key("next_finding"), "skip"), (key("flag"), "flag")]
    return hints


def drawing_hints(class_name: str, key: KeyOf) -> list[Hint]:
    return [
        ("", f"Drag to draw: {class_name}"),
        (key("pick_class"), "another class"),
        (key("escape"), "cancel"),
    ]


def gallery_hints(key: KeyOf, accept: str, reject: str) -> list[Hint]:
    others = {"delete": "delete the box", "pick_class": "set the class", "flag": "flag", "gallery": "back"}
    return [*_answers(key, accept, reject), *((key(name), text) for name, text in others.items())]


def _answers(key: KeyOf, accept: str, reject: str) -> list[Hint]:
    if accept == reject:
        return [(f"{key('accept')} or {key('reject')}", accept)]
    return [(key("accept"), accept), (key("reject"), reject)]


def _going_on(desk: Desk, key: KeyOf) -> Hint:
    if desk.likely and next(desk.upcoming(), None):
        return key("accept"), "next in the queue"
    if not desk.cursor.at_end and len(desk.cursor.waiting):
        return key("accept"), "first of them"
    if desk.listing_done and next(desk.neighbours(1), None) is None:
        return key("next_undecided"), "last image: look for undecided ones"
    return key("next_image" if desk.awaits_detections else "accept"), "next image"
