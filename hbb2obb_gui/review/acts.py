"""What each key does to one target, on the canvas, in the gallery or from a script."""

from collections.abc import Callable, Iterable, Mapping

from hbb2obb_gui.core.boxes import Box, Form
from hbb2obb_gui.dataset.labels.objects import LabelObject
from hbb2obb_gui.findings.disputes import Version
from hbb2obb_gui.review.draft import Draft
from hbb2obb_gui.review.index.queue import Target

Act = Callable[[Draft, Target], bool]  # Gives whether it applied.


def accept(draft: Draft, target: Target) -> bool:
    """An extra whose object has a box by now gets no second one."""
    if (finding := _finding(draft, target)) is None:
        return False
    draft.accept(finding)
    return finding not in draft.covered


def reject(draft: Draft, target: Target) -> bool:
    if (finding := _finding(draft, target)) is not None:
        draft.reject(finding)
    return finding is not None


def take_version(version: Version, draft: Draft, target: Target) -> bool:
    if (finding := _finding(draft, target)) is not None:
        draft.pick(finding, version)
    return finding is not None


def flag(note: str, draft: Draft, target: Target) -> bool:
    if (finding := _finding(draft, target)) is not None:
        draft.flag(finding, note)
    return finding is not None


def delete(draft: Draft, target: Target) -> bool:
    if (box := _box(draft, target)) is not None:
        draft.delete(box)
    return box is not None


def set_class(class_id: int, draft: Draft, target: Target) -> bool:
    """An extra is added with that class."""
    if (box := _box(draft, target)) is not None:
        draft.reclass(box, class_id)
    elif (finding := _finding(draft, target)) is not None:
        draft.accept(finding, class_id)
    else:
        return False
    return True


def move(places: Mapping[tuple[Target, int], Box], draft: Draft, target: Target) -> bool:
    """`places` is keyed by the hint too, since two equal boxes are equal targets."""
    place = places[target, target.hint]
    corners = place.outline if place.form is Form.ORIENTED else None
    if (box := _box(draft, target)) is not None:
        draft.move(box, place.bounds, corners)
    elif (finding := _finding(draft, target)) is not None:
        draft.adjust(finding, place.bounds, corners)
    else:
        return False
    return True


def take_detection(matches: Mapping[int, Box], draft: Draft, target: Target) -> bool:
    draft.take_detection(target.hint, matches[target.hint])
    return True


def draw(box: Box, draft: Draft, image: Target) -> bool:
    draft.draw(box)
    return True


def copy_in(originals: Iterable[LabelObject], boxes: Iterable[Box], draft: Draft, image: Target) -> bool:
    for original, box in zip(originals, boxes, strict=True):
        draft.copy_in(original, box)
    return True


def mark_checked(checked: bool, findings: list[int], draft: Draft, image: Target) -> bool:
    draft.mark_checked(checked, findings)
    return True


def _finding(draft: Draft, target: Target) -> int | None:
    finding = target.finding_in(draft.review)
    return None if finding in draft.answers or finding in draft.covered else finding


def _box(draft: Draft, target: Target) -> int | None:
    has_vanished = target.kind is not None and target.finding_in(draft.review) is None
    return None if has_vanished else target.box_in(draft.review)
