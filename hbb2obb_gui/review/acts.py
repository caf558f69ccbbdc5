"""What each key does to one target, on the canvas, in the gallery or from a script."""

from collections.abc import Callable, Mapping

from hbb2obb_gui.core.boxes import Box, Form
from hbb2obb_gui.findings.disputes import Version
from hbb2obb_gui.findings.finding import Finding
from hbb2obb_gui.review.draft import Draft

Act = Callable[[Draft, Finding], bool]  # Gives whether it applied.


def accept(draft: Draft, target: Finding) -> bool:
    """An extra whose object has a box by now gets no second one."""
    if (finding := _finding(draft, target)) is None:
        return False
    draft.accept(finding)
    return finding not in draft.covered


def reject(draft: Draft, target: Finding) -> bool:
    if (finding := _finding(draft, target)) is not None:
        draft.reject(finding)
    return finding is not None


def take_version(version: Version, draft: Draft, target: Finding) -> bool:
    if (finding := _finding(draft, target)) is not None:
        draft.pick(finding, version)
    return finding is not None


def flag(note: str, draft: Draft, target: Finding) -> bool:
    if (finding := _finding(draft, target)) is not None:
        draft.flag(finding, note)
    return finding is not None


def delete(draft: Draft, target: Finding) -> bool:
    if (box := _box(draft, target)) is not None:
        draft.delete(box)
    return box is not None


def set_class(class_id: int, draft: Draft, target: Finding) -> bool:
    """An extra is added with that class."""
    if (box := _box(draft, target)) is not None:
        draft.reclass(box, class_id)
    elif (finding := _finding(draft, target)) is not None:
        draft.accept(finding, class_id)
    else:
        return False
    return True


def move(places: Mapping[Finding, Box], draft: Draft, target: Finding) -> bool:
    place = places[target]
    corners = place.outline if place.form is Form.ORIENTED else None
    if (box := _box(draft, target)) is not None:
        draft.move(box, place.bounds, corners)
    elif (finding := _finding(draft, target)) is not None:
        draft.adjust(finding, place.bounds, corners)
    else:
        return False
    return True


def take_detection(matches: Mapping[int, Box], draft: Draft, target: Finding) -> bool:
    if (box := _box(draft, target)) is not None:
        draft.take_detection(box, matches[box])
    return box is not None


def _finding(draft: Draft, target: Finding) -> int | None:
    finding = target.index_in(draft.review)
    return None if finding in draft.answers or finding in draft.covered else finding


def _box(draft: Draft, target: Finding) -> int | None:
    has_vanished = not target.is_box and target.index_in(draft.review) is None
    return None if has_vanished else target.box_in(draft.review)
