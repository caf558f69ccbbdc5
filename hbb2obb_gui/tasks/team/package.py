"""The file that makes a folder one annotator's package: what its images and labels were at the split."""

import base64
import gzip
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.store.changes import AUDITED, COLLECTED, SAMPLED, SAMPLED_BOX, Decision
from hbb2obb_gui.store.columns import BadRecord, decisions_from, decisions_text

PACKAGE_FILE = "package.hbb2obb"
SPLITS_MADE = "splits"  # The dataset's setting with the ids of the splits made from it.
_FORMAT = 1
_NOT_HANDED_OVER = COLLECTED, SAMPLED, SAMPLED_BOX, AUDITED  # They are about the dataset as a whole.
_DAMAGE = OSError, EOFError, zlib.error, ValueError, TypeError, KeyError, AttributeError, BadRecord


class Original(NamedTuple):
    """One image as it was at the split."""

    digest: str  # The hash of the image file.
    labels: bytes | None
    decisions: tuple[Decision, ...]


class Manifest(NamedTuple):
    split: str  # An id that the packages of one split share.
    annotator: str
    dataset: str
    label_set: str
    hbb_dir: str | None  # Relative to the package.
    remap: str  # The id of the dataset's latest remap.
    names: dict[int, str]
    detectors: tuple[str, str]  # The keys by which answers name the dataset's detector, and the package's.
    images: dict[str, Original]
    has_image_entries: bool = True  # A COCO image's `labels` include its own fields. Those of 1.1.0 don't.

    def write(self, folder: Path) -> None:
        images = {
            image: (
                digest,
                None if labels is None else base64.b64encode(labels).decode(),
                decisions_text(decisions),
            )
            for image, (digest, labels, decisions) in self.images.items()
        }
        fields = self._asdict() | {"format": _FORMAT, "images": images}
        (folder / PACKAGE_FILE).write_bytes(gzip.compress(json.dumps(fields).encode()))


def packages_in(folder: Path) -> list[Path]:
    """The packages in the folder. Where it has none, it is taken for a package itself."""
    return sorted(each.parent for each in folder.glob(f"*/{PACKAGE_FILE}")) or [folder]


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / PACKAGE_FILE).is_file():
        raise InputError(
            f"{folder} has no {PACKAGE_FILE}. Name a folder that `split` made for one annotator."
        )
    try:
        fields = json.loads(gzip.decompress(path.read_bytes()))
        if fields["format"] == _FORMAT:
            fields.setdefault("has_image_entries", False)
            manifest = Manifest._make(fields[name] for name in Manifest._fields)
            images = {
                image: Original(
                    digest, None if labels is None else base64.b64decode(labels), decisions_from(decisions)
                )
                for image, (digest, labels, decisions) in fields["images"].items()
            }
            return manifest._replace(
                names={int(key): name for key, name in fields["names"].items()}, images=images
            )
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged. Copy it again from the folder that `split` wrote.") from error
    raise InputError(f"{folder} was made by a newer version of this program. Upgrade to collect it.")


def handed_over(decisions: Iterable[Decision]) -> tuple[Decision, ...]:
    return tuple(each for each in decisions if each.subject not in _NOT_HANDED_OVER)


def with_detector(decisions: Iterable[Decision], old: str, new: str) -> tuple[Decision, ...]:
    """Make answers to detector `old` name `new`. A package has the dataset's detections under another key."""
    return tuple(
        each._replace(answer=each.answer._replace(detector=new))
        if each.answer and each.answer.detector == old
        else each
        for each in decisions
    )
