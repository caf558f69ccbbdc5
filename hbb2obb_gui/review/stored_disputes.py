"""Disputes as decisions: one for each person's version, so that a remap, an undo and a restore serve them."""

from collections.abc import Iterable

import numpy as np

from hbb2obb_gui.boxes import Bounds, Box, rounded, same_place
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.findings.disputes import Dispute, Version
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.store.changes import NEW_VERSION, VERSION, Decision, Verdict


def version_decisions(dispute: Dispute) -> list[Decision]:
    subject = VERSION if dispute.has_label else NEW_VERSION
    return [
        Decision(subject, Verdict.EDIT, dispute.place, box.class_id, line, rounded(box.bounds), author=name)
        if box
        else Decision(subject, Verdict.DELETE, dispute.place, NONE, author=name)
        for names, box, line in dispute.versions
        for name in names
    ]


def versions_among(decisions: Iterable[Decision], dispute: Dispute | None = None) -> list[Decision]:
    versions = (each for each in decisions if each.subject in (VERSION, NEW_VERSION))
    return [each for each in versions if not dispute or (each.box, each.subject == VERSION) == dispute[:2]]


def disputes_of(document: Document) -> list[Dispute]:
    found: dict[tuple[Bounds, bool], dict[Decision, list[str]]] = {}
    for each in versions_among(document.decisions):
        versions = found.setdefault((each.box, each.subject == VERSION), {})
        versions.setdefault(each._replace(author=""), []).append(each.author)
    return [
        Dispute(*key, tuple(_version(document, *each) for each in versions.items()))
        for key, versions in found.items()
    ]


def _version(document: Document, decision: Decision, names: list[str]) -> Version:
    if decision.moved_to is None:
        return Version(tuple(names), None)
    bounds, box = np.array(decision.moved_to), document.labels.box_of(decision.note, document.size)
    if box is None or not same_place(box.bounds, bounds):  # The file has changed its units since.
        return Version(tuple(names), Box(decision.class_id, bounds))
    return Version(tuple(names), box._replace(class_id=decision.class_id), decision.note)
