"""Disputes are stored as decisions, so that remap, undo and restore work on them too.

There is one for the object and one for each annotator. Their notes start with the dispute's key.
"""

from collections.abc import Iterable

import numpy as np

from hbb2obb_gui.boxes import Box, rounded, same_place
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.store.changes import DISPUTE, VERSION, Decision, Verdict


def version_decisions(dispute: Dispute) -> list[Decision]:
    key, place = dispute.key, dispute.place
    versions = (
        Decision(
            VERSION, Verdict.EDIT, place, box.class_id, f"{key} {line}", rounded(box.bounds), author=name
        )
        if box
        else Decision(VERSION, Verdict.DELETE, place, NONE, key, author=name)
        for names, box, line in dispute.versions
        for name in names
    )
    return [Decision(DISPUTE, Verdict.EDIT, place, dispute.labelled, key), *versions]


def versions_among(decisions: Iterable[Decision], dispute: Dispute) -> list[Decision]:
    """The decisions that store this dispute: the one for its object, and those for its versions."""
    return [
        each
        for each in decisions
        if each.subject in (DISPUTE, VERSION)
        and (each.box, each.note.partition(" ")[0]) == (dispute.place, dispute.key)
    ]


def disputes_of(document: Document) -> list[Dispute]:
    disputes = []
    for head in (each for each in document.decisions if each.subject == DISPUTE):
        dispute, names = Dispute(head.box, head.class_id, (), head.note), dict[Decision, list[str]]()
        for each in versions_among(document.decisions, dispute):
            if each.subject == VERSION:
                names.setdefault(each._replace(author=""), []).append(each.author)
        disputes.append(dispute._replace(versions=tuple(_version(document, *each) for each in names.items())))
    return disputes


def _version(document: Document, decision: Decision, names: list[str]) -> Version:
    if decision.moved_to is None:
        return Version(tuple(names), None)
    bounds, line = np.array(decision.moved_to), decision.note.partition(" ")[2]
    box = document.labels.box_of(line, document.size)
    if box is None or not same_place(box.bounds, bounds):  # The file has changed its units since.
        return Version(tuple(names), Box(decision.class_id, bounds))
    return Version(tuple(names), box._replace(class_id=decision.class_id), line)
