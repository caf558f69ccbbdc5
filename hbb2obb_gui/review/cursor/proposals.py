"""Propose boxes, which change nothing until Enter takes them."""

from collections.abc import Sequence
from itertools import compress
from pathlib import PurePosixPath

import numpy as np
from msgspec.structs import replace

from hbb2obb_gui.core.boxes import Box, Boxes, Form, same_shape
from hbb2obb_gui.core.geometry import one_to_one
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.findings.context import MISPLACED_IOU
from hbb2obb_gui.review.cursor.clipboard import is_inside
from hbb2obb_gui.review.cursor.cursor import Cursor
from hbb2obb_gui.review.cursor.view import Proposal, View

_SAME_CANDIDATE = 0.97  # From this IoU on, two candidates look the same.


def next_candidate(cursor: Cursor) -> None:
    """After the last comes the box as it is."""
    view = cursor.view
    if len(view.in_hand) != 1 or not view.oriented_fits or not cursor.is_visible:
        return cursor.say("Only a box that was fitted to an upright one has other candidates")
    own, (fit,) = view.shapes.of(view.in_hand).at(0), view.oriented_fits
    others: list[Box] = []
    for outline in (*fit.candidates, fit.upright.frame.outline):
        box = own.with_outline(outline)
        if all(Boxes.of([box]).iou(Boxes.of([each]))[0] < _SAME_CANDIDATE for each in (own, *others)):
            others.append(box)
    shown = view.proposal and view.proposal.boxes.at(0)
    number = next((at for at, each in enumerate(others, 1) if shown and same_shape(each, shown)), 0)
    if number < len(others):
        title = f"Candidate {number + 1} of {len(others)}"
        _propose(cursor, Proposal(view.in_hand, Boxes.of([others[number]]), title))
    else:
        cursor.show(replace(view, proposal=None))
        cursor.say("That was the last candidate" if others else "This fit has no other candidate")


def propose_snapped(cursor: Cursor, asked: View, found: Sequence[Box | None]) -> None:
    """`found` has an entry for each shape that `asked` had in hand. A late answer is dropped."""
    view = cursor.view
    if not view.holds_as(asked):
        return
    held = zip(view.in_hand, view.shapes.of(view.in_hand), found, strict=True)
    snapped = {shape: _snapped(own, box) for shape, own, box in held if box}
    if lost := len(found) - len(snapped):
        cursor.say(f"No object was found for {counted(lost, 'box', 'boxes')}")
    if snapped:
        _propose(cursor, Proposal(tuple(snapped), Boxes.of(list(snapped.values())), "Snapped"))


def propose_new(cursor: Cursor, image: str, found: Box | None) -> None:
    if image != cursor.image:
        return
    if found is None:
        cursor.show(replace(cursor.view, proposal=None))
        return cursor.say("No object was found there")
    _propose(cursor, Proposal((), Boxes.of([found.as_new(cursor.compared.document.labels.form)]), "New box"))


def propose_previous(cursor: Cursor) -> None:
    """Offer those of the previous image's boxes that overlap no box here."""
    image, here = cursor.previous_image, cursor.compared.document
    if not image or not cursor.is_visible:
        return cursor.say("There is no previous image to take boxes from")
    document, name = cursor.review.documents.get(image), PurePosixPath(image).name
    is_new = is_inside(document.boxes, here.size)
    is_new[one_to_one(*document.boxes.overlapping(here.boxes, MISPLACED_IOU))[0]] = False
    if not is_new.any():
        return cursor.say(f"{name} has no box that this image lacks")
    originals = tuple(map(document.object_at, np.flatnonzero(is_new).tolist()))
    cursor.show(cursor.view.selecting([]))
    _propose(cursor, Proposal((), document.boxes[is_new], f"From {name}", originals))
    cursor.focus(cursor.view)


def drop_proposed_box(cursor: Cursor, number: int) -> None:
    if proposal := cursor.view.proposal:
        kept = np.arange(len(proposal.boxes)) != number
        rest = proposal._replace(
            boxes=proposal.boxes[kept], originals=tuple(compress(proposal.originals, kept))
        )
        cursor.show(replace(cursor.view, proposal=rest if kept.any() else None))


def _propose(cursor: Cursor, proposal: Proposal) -> None:
    cursor.show(replace(cursor.view, proposal=proposal))
    cursor.rest()


def _snapped(own: Box, found: Box) -> Box:
    if own.form is Form.ORIENTED and found.outline:
        return own.with_outline(found.outline)
    return own.placed(found.bounds)
