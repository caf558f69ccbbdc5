"""Share a dataset's images out among annotators, with a package for each."""

import re
import secrets
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress, tracked
from hbb2obb_gui.core.words import counted, listed
from hbb2obb_gui.dataset.folders import fold
from hbb2obb_gui.review.audit_sample import shuffled
from hbb2obb_gui.review.document import Document
from hbb2obb_gui.review.index.build import fill_index, list_images
from hbb2obb_gui.review.index.entries import FLAGGED, UNDECIDED
from hbb2obb_gui.review.index.index import FindingIndex
from hbb2obb_gui.review.records import fits_of
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.review.scan import detect_missing
from hbb2obb_gui.store.ids import id_at
from hbb2obb_gui.store.records import LeftOut
from hbb2obb_gui.store.settings import SPLITS_MADE
from hbb2obb_gui.tasks.exchange.exporting import folders_of
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out, staged
from hbb2obb_gui.tasks.rewrite.preparation import unsaved_warnings
from hbb2obb_gui.tasks.team.packing import Packer


def split_dataset(
    review: Review, names: Sequence[str], overlap: float, out: Path, progress: Progress, *, detect: bool
) -> Summary:
    """The labels must be saved. With `detect=False` it takes the detections cached so far."""
    check_names(names)
    check_out(out, folders_of([review.dataset]))
    index, warnings = FindingIndex(), unsaved_warnings(review)
    index.add_images(list_images(review, progress))
    if detect:
        detect_missing(review, index.images, progress)
    for _ in fill_index(review, index, progress):
        pass
    counts = np.bincount(index.findings(UNDECIDED, FLAGGED)["image"], minlength=len(index.images)).tolist()
    documents = {
        image: _with_all_decisions(review, image) for image in tracked(index.images, "Reading", progress)
    }
    left_out = [image for image, each in documents.items() if each.latest(LeftOut)]
    locked = [image for image, each in documents.items() if each.locked and not each.latest(LeftOut)]
    for why, images in (("Left out", left_out), ("Can't be changed", locked)):
        if images:
            warnings.append(f"{why}, and so given to nobody: {listed(images)}.")
        for image in images:
            del documents[image]
    if review.comparer.source and (waiting := index.totals["readable"] - index.totals["detected"]):
        warnings.append(f"{counted(waiting, 'image has', 'images have')} no detections to go with it.")
    findings = {image: counts[index.numbers[image]] for image in documents}
    shares, split = share_out(findings, names, overlap), id_at(time.time_ns() // 1000, secrets.token_hex(4))
    with staged(out) as folder:
        for name, images in shares.items():
            Packer(review, folder / name, [documents[each] for each in images], progress).pack(split)
    SPLITS_MADE.set(review.store, [*SPLITS_MADE.get(review.store), split])
    owners = Counter(image for images in shares.values() for image in images)
    table = [["annotator", "images", "shared", "undecided findings"]]
    for name, images in shares.items():
        shared, undecided = sum(owners[each] > 1 for each in images), sum(findings[each] for each in images)
        table.append([name, f"{len(images):,}", f"{shared:,}", f"{undecided:,}"])
    return Summary(f"{counted(len(shares), 'package')} of {counted(len(owners), 'image')}", warnings, table)


def _with_all_decisions(review: Review, image: str) -> Document:
    """A package of fits has no upright labels, so what was decided on those must go with the fits."""
    document = review.documents.read(image)
    if not review.comparer.uprights:
        return document
    inherited = review.comparer.uprights.on_fits(image, fits_of(document, review.store) or ())
    return replace(document, records=(*inherited, *document.records))


def check_names(names: Sequence[str]) -> None:
    """Each name becomes a folder's, so it must be valid and distinct on any system."""
    for name in names:
        if not name.isprintable() or name != name.strip(" .") or re.search(r'^$|[<>:"/\\|?*]', name):
            raise InputError(f"{name!r} can't name a folder. Give the annotators' names as ann,bo.")
    if not names or len(set(map(fold, names))) < len(names):
        raise InputError("Give each annotator's name once, as ann,bo.")


def share_out(findings: Mapping[str, int], names: Sequence[str], overlap: float) -> dict[str, list[str]]:
    """Each annotator's images, with about equal sums of `findings`, which has each image's number of them.

    The images that two people get are random ones, so that the agreement on them is typical.
    """
    if overlap and len(names) < 2:
        raise InputError("An overlap needs two annotators or more.")
    count = max(round(overlap * len(findings)), 1) if overlap else 0
    shared = set(shuffled(findings, "overlap")[:count])
    shares, loads = {name: list[str]() for name in names}, dict.fromkeys(names, 0)
    for image in sorted(findings, key=lambda image: (image not in shared, -findings[image])):
        idlest = sorted(names, key=lambda name: len(shares[name]))
        if findings[image]:
            idlest.sort(key=loads.__getitem__)
        for name in idlest[: 2 if image in shared else 1]:
            shares[name].append(image)
            loads[name] += findings[image]
    if not all(shares.values()):
        raise InputError(f"{counted(len(findings), 'image')} can be handed out, which is too few.")
    return shares
