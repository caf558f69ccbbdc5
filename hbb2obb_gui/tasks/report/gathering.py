"""Go through a dataset once, and keep what every form of the report needs."""

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from hbb2obb_gui.core.geometry import Indices, Mask
from hbb2obb_gui.core.messages import Message
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.unread_labels import labels_elsewhere
from hbb2obb_gui.findings.compare import COUNTED, Rules
from hbb2obb_gui.findings.finding import Finding, Rows
from hbb2obb_gui.findings.kinds import Kind, finding_kinds
from hbb2obb_gui.findings.ranking.ranker import Ranker
from hbb2obb_gui.review.appearance.judging import judge_here
from hbb2obb_gui.review.index.build import fill_index, list_images
from hbb2obb_gui.review.index.entries import FLAGGED, UNDECIDED
from hbb2obb_gui.review.index.index import FindingIndex, is_vouched_for
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.scan import detect_missing
from hbb2obb_gui.store.records import Decision
from hbb2obb_gui.tasks.report.changes import LabelChange, label_changes
from hbb2obb_gui.tasks.report.tally import Tally
from hbb2obb_gui.tasks.team.audit import Audit, audit_of
from hbb2obb_gui.tasks.team.work import Work, work_of

MOST_CROPS = 32
COUNTS = ("boxes", *COUNTED)


@dataclass(frozen=True, eq=False)
class Report:
    dataset: Dataset
    time: float
    detector: str | None
    rules: Rules
    images: list[str]
    summaries: Rows  # One SUMMARY row of the index for each image.
    findings: Rows  # The index's ENTRY rows, by falling priority. The dicts' keys are positions in it.
    pictured: dict[int, Finding]  # The findings that get a crop.
    orphans: dict[str, bool]  # Label files with no image, and whether each has been dismissed.
    tally: Tally
    changes: list[LabelChange]
    problems: list[Message]
    warnings: list[str]
    ranker: Ranker
    errors_left: tuple[int, int]
    by_appearance: bool
    work: Work
    audit: Audit | None
    flags: dict[int, Decision]  # The flag of each flagged finding.
    title: str

    @cached_property
    def totals(self) -> dict[str, int]:
        return {"images": len(self.images)} | {name: int(self.summaries[name].sum()) for name in COUNTS}

    @cached_property
    def waiting(self) -> Mask:
        """Whether each finding still needs a decision, as a flagged one does too."""
        return np.isin(self.findings["verdict"], (UNDECIDED, FLAGGED))

    @cached_property
    def progress(self) -> dict[str, int]:
        findings = len(self.findings) + len(self.orphans)
        undecided = int(self.waiting.sum()) + list(self.orphans.values()).count(False)
        done = is_vouched_for(self.summaries) & (self.undecided_by_image == 0) & ~self.summaries["left_out"]
        return {
            "findings": findings,
            "decided": findings - undecided,
            "undecided": undecided,
            "flagged": int((self.findings["verdict"] == FLAGGED).sum()),
            "images_detected": int(self.summaries["detected"].sum()),
            "images_checked": int(self.summaries["checked"].sum()),
            "images_done": int(done.sum()),
            "errors_left_low": self.errors_left[0],
            "errors_left_high": self.errors_left[1],
        }

    @cached_property
    def undecided_by_image(self) -> Indices:
        return np.bincount(self.findings["image"][self.waiting], minlength=len(self.images))

    @cached_property
    def further_flags(self) -> list[tuple[str, Decision]]:
        """The open flags that `flags` lacks: their finding has gone, or shows somebody else's flag."""
        shown = set(self.flags.values())
        return [(image, each) for image, each in self.work.flags if each not in shown]

    @cached_property
    def listed_kinds(self) -> tuple[Kind, ...]:
        present = set(np.unique(self.findings["kind"]).tolist())
        return tuple(kind for kind in finding_kinds() if kind.always_in_report or kind in present)

    @cached_property
    def kinds_by_image(self) -> Indices:
        """The numbers of findings, with a row for each image and a column for each of `listed_kinds`."""
        image, kinds = self.findings["image"], self.findings["kind"]
        counts = [np.bincount(image[kinds == kind], minlength=len(self.images)) for kind in self.listed_kinds]
        return np.column_stack(counts)

    @cached_property
    def kinds_by_class(self) -> Counter[tuple[int, int]]:
        return Counter(zip(self.findings["class_id"].tolist(), self.findings["kind"].tolist(), strict=True))


def gather(review: Review, progress: Progress, *, detect: bool, title: str = "") -> Report:
    """With `detect=False` it takes the detections cached so far. It changes no label."""
    index, tally = FindingIndex(), Tally()
    index.add_images(list_images(review, progress))
    failures = detect_missing(review, index.images, progress)[1] if detect else []
    if detect:
        judge_here(review, index.images, progress)
    for entries in fill_index(review, index, progress):
        tally.add(entries.pairs)
    summaries, orphans, changes = index.summaries, index.orphans, label_changes(review)
    problems = [problem for _, problem in index.problems()]
    problems += [*failures, *index.orphan_problems, *review.comparer.appearances.result.problems]
    findings = index.findings()
    undecided, flagged = (
        np.flatnonzero(findings["verdict"] == each).tolist() for each in (UNDECIDED, FLAGGED)
    )
    first, compare = undecided[:MOST_CROPS] + flagged[:MOST_CROPS], lru_cache(1)(review.comparer.compare)
    flags = {}
    for at in sorted(flagged, key=findings["image"].__getitem__):  # By image, so that each is read once.
        compared = compare(index.images[findings["image"][at]])
        finding = Finding(compared.image, findings[at]).index_in(compared)
        if finding is not None and (flag := compared.decisions[finding]):
            flags[at] = flag
    pictured = index.whole(findings[first], review.comparer.compare, review.dataset.names.label)
    return Report(
        dataset=review.dataset,
        time=time.time(),
        detector=review.comparer.source.title if review.comparer.source else None,
        rules=review.comparer.rules,
        images=index.images,
        summaries=summaries,
        findings=findings,
        pictured=dict(zip(first, pictured, strict=True)),
        orphans=orphans,
        tally=tally,
        changes=changes,
        problems=list(dict.fromkeys(problems)),
        warnings=[
            *filter(None, [labels_elsewhere(review.dataset).text, review.comparer.appearances.result.notice]),
            *index.warnings,
            *([] if detect and review.comparer.source else _scan_warnings(review, summaries)),
            *_unsaved_warnings(review, changes),
        ],
        ranker=index.ranker,
        errors_left=index.errors_left,
        by_appearance=bool(review.comparer.appearances.key),
        work=work_of(review, progress),
        audit=audit_of(review),
        flags=flags,
        title=title or default_title(review.dataset),
    )


def default_title(dataset: Dataset) -> str:
    return f"Label review of {dataset.root.name}"


def _scan_warnings(review: Review, summaries: Rows) -> list[str]:
    if review.comparer.source is None:
        state = "ready" if review.settings.has_detector else "used"
        return [f"No detector is {state}, so the findings are only those that need none."]
    readable, detected = int(summaries["readable"].sum()), int(summaries["detected"].sum())
    if detected == readable or not review.comparer.source.can_detect:
        return []
    return [
        f"The detections are partial: the scan has covered {detected:,} of {readable:,} images. "
        "The boxes of the others are unchecked."
    ]


def _unsaved_warnings(review: Review, changes: Sequence[LabelChange]) -> list[str]:
    elsewhere = {each.image for each in changes if not each.saved} - set(review.documents.unsaved_images())
    if not elsewhere:
        return []
    return [
        f"Changes to {counted(len(elsewhere), 'image')} aren't saved yet, and the counts leave them out. "
        "Save them in the window, which recovers them if it was closed."
    ]
