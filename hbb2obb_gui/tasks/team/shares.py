"""Who gets which images."""

import re
from collections.abc import Mapping, Sequence

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.folders import fold
from hbb2obb_gui.review.audit_sample import shuffled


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
    shared = set(shuffled(findings, "overlap")[: max(round(overlap * len(findings)), overlap > 0)])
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
