"""Disputes are stored as decisions, so that remap, undo and restore work on them too.

There is one for the object, one for its label and one for each annotator. A note is the dispute's key, and
then any line.
"""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from hbb2obb_gui.core.boxes import Bounds, Box, rounded, same_place
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.labels.notation import Units
from hbb2obb_gui.dataset.labels.objects import LabelObject
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.store.changes import DISPUTE, DISPUTED_LABEL, VERSION, Decision, Verdict

DISPUTE_SUBJECTS = DISPUTE, DISPUTED_LABEL, VERSION


def version_decisions(dispute: Dispute) -> list[Decision]:
    key, place = dispute.key, dispute.place
    head = Decision(DISPUTE, Verdict.EDIT, place, dispute.labelled, key)
    decisions = [head]
    if dispute.label:
        decisions.append(head._replace(subject=DISPUTED_LABEL, note=f"{key} {dispute.label.line}"))
    for names, wanted in dispute.versions:
        version = Decision(VERSION, Verdict.DELETE, place, NONE, key)
        if wanted and (box := wanted.box):
            version = Decision(
                VERSION, Verdict.EDIT, place, box.class_id, f"{key} {wanted.line}", rounded(box.bounds)
            )
        decisions += [version._replace(author=name) for name in names]
    return decisions


def versions_among(decisions: Iterable[Decision], dispute: Dispute) -> list[Decision]:
    """The decisions that store this dispute: those for its object, its label and its versions."""
    return [
        each
        for each in decisions
        if each.subject in DISPUTE_SUBJECTS
        and (each.box, each.note.partition(" ")[0]) == (dispute.place, dispute.key)
    ]


def disputes_of(document: Document) -> list[Dispute]:
    disputes = []
    for head in (each for each in document.decisions if each.subject == DISPUTE):
        dispute, names = Dispute(head.box, head.class_id, (), head.note), dict[Decision, list[str]]()
        for each in versions_among(document.decisions, dispute):
            if each.subject == VERSION:
                names.setdefault(each._replace(author=""), []).append(each.author)
            elif each.subject == DISPUTED_LABEL:
                dispute = dispute._replace(label=_stored_object(document, each, each.box))
        versions = tuple(
            Version(tuple(authors), each.moved_to and _stored_object(document, each, each.moved_to))
            for each, authors in names.items()
        )
        disputes.append(dispute._replace(versions=versions))
    return disputes


def _stored_object(document: Document, decision: Decision, bounds: Bounds) -> LabelObject:
    """The line may be in other units than the file is now, and have the class id of before a remap."""
    line, size = decision.note.partition(" ")[2], document.size
    for labels in (document.labels, *map(document.labels.in_units, Units)):
        if (box := labels.object_of(line, size).box) and same_place(box.bounds, np.array(bounds)):
            with suppress(InputError):
                line = labels.changed_line(line, size, class_id=decision.class_id)
            return labels.object_of(line, size)
    line = document.labels.new_line(Box(decision.class_id, np.array(bounds)), size)
    return document.labels.object_of(line, size)
