"""Share a dataset's images out among annotators, with a package for each."""

import re
import secrets
import time
from bisect import bisect
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import accumulate, groupby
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

_TOLERANCE = 0.15  # A clip stays whole, unless it takes someone this far over a fair share.
_LONGEST_SHARED = 100  # Frames in a row.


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
    shares = share_out(findings, names, overlap, [clip.images for clip in review.comparer.sequences.clips])
    split = id_at(time.time_ns() // 1000, secrets.token_hex(4))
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


def share_out(
    findings: Mapping[str, int], names: Sequence[str], overlap: float, clips: Sequence[Sequence[str]] = ()
) -> dict[str, list[str]]:
    """Each annotator's images, with about equal sums of `findings`, which has each image's number of them.

    Frames go in stretches. The images that two people get are random ones, so that the agreement on them
    is typical.
    """
    if overlap and len(names) < 2:
        raise InputError("An overlap needs two annotators or more.")
    clips = [[image for image in clip if image in findings] for clip in clips]
    frames = {image for clip in clips for image in clip}
    # A frame with no findings can't go to whoever has the fewest images, so it must weigh something.
    of_a_frame = sum(findings.values()) / (4 * len(findings) or 1) or 1
    weights = {image: count + of_a_frame * (image in frames) for image, count in findings.items()}
    wholes = [*clips, *([image] for image in findings if image not in frames)]
    shared = _shared(wholes, max(round(overlap * len(findings)), 1), len(names)) if overlap else set()
    fair = (sum(weights.values()) + sum(weights[image] for image in sorted(shared))) / len(names)
    stretches = [list(part) for whole in wholes for _, part in groupby(whole, shared.__contains__)]
    stretches.sort(key=lambda each: (each[0] not in shared, -sum(map(weights.__getitem__, each))))
    shares, loads = {name: list[str]() for name in names}, dict.fromkeys(names, 0.0)
    for rest in stretches:
        while rest:
            idlest = sorted(names, key=lambda name: len(shares[name]))
            sums = list(accumulate(weights[image] for image in rest))
            if sums[-1]:
                idlest.sort(key=loads.__getitem__)
            count, room = len(rest), fair - loads[idlest[0]]
            if rest[0] not in shared and sums[-1] > room + _TOLERANCE * fair:
                count = max(min(bisect(sums, room), count - sum(not shares[each] for each in idlest[1:])), 1)
            for name in idlest[: 2 if rest[0] in shared else 1]:
                shares[name] += rest[:count]
                loads[name] += sums[count - 1]
            rest = rest[count:]
    if not all(shares.values()):
        raise InputError(f"{counted(len(findings), 'image')} can be handed out, which is too few.")
    return shares


def _shared(wholes: Sequence[Sequence[str]], count: int, people: int) -> set[str]:
    """`count` images, as random stills and random stretches of clips."""
    length = min(count // (people - 1) or 1, _LONGEST_SHARED)
    parts = {whole[at]: whole[at : at + length] for whole in wholes for at in range(0, len(whole), length)}
    return set([image for first in shuffled(parts, "overlap") for image in parts[first]][:count])
