"""The file that makes a folder one annotator's package: what its images and labels were at the split."""

import gzip
import json
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.store.database import to_json
from hbb2obb_gui.store.records import AuditDraw, Audited, CollectedWork, Decision, Record
from hbb2obb_gui.store.upgrades.records import upgraded_package

PACKAGE_FILE = "package.hbb2obb"
_FORMAT = 2
_DAMAGE = (
    OSError,
    EOFError,
    zlib.error,
    ValueError,
    TypeError,
    KeyError,
    AttributeError,
    msgspec.ValidationError,
)


class Original(NamedTuple):
    """One image as it was at the split."""

    digest: str  # The hash of the image file.
    labels: bytes | None
    records: tuple[Record, ...]


class Manifest(msgspec.Struct, frozen=True):
    split: str  # An id that the packages of one split share.
    annotator: str
    dataset: str
    label_set: str
    hbb_dir: str | None  # Relative to the package.
    remap: str  # The id of the dataset's latest remap.
    names: dict[int, str]
    detectors: tuple[str, str]  # The keys by which answers name the dataset's detector, and the package's.
    images: dict[str, Original]
    has_image_entries: bool = True  # Whether a COCO image's `labels` include the image's own fields.
    format: int = _FORMAT

    def write(self, folder: Path) -> None:
        (folder / PACKAGE_FILE).write_bytes(gzip.compress(to_json(self).encode()))


def packages_in(folder: Path) -> list[Path]:
    """The packages in the folder. Where it has none, it is taken for a package itself."""
    return sorted(each.parent for each in folder.glob(f"*/{PACKAGE_FILE}")) or [folder]


def read_manifest(folder: Path) -> Manifest:
    if not (path := folder / PACKAGE_FILE).is_file():
        raise InputError(
            f"{folder} has no {PACKAGE_FILE}. Name a folder that the split made for one annotator."
        )
    try:
        fields = upgraded_package(json.loads(gzip.decompress(path.read_bytes())))
        if fields["format"] == _FORMAT:
            return msgspec.convert(fields, Manifest, str_keys=True)
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged. Copy it again from the folder that the split wrote.") from error
    raise InputError(f"{folder} was made by a newer version of this program. Upgrade to collect it.")


def handed_over(records: Iterable[Record]) -> tuple[Record, ...]:
    """Without those that are about the dataset as a whole."""
    return tuple(each for each in records if not isinstance(each, CollectedWork | AuditDraw | Audited))


def with_detector(records: Iterable[Record], old: str, new: str) -> tuple[Record, ...]:
    """Make answers to detector `old` name `new`. A package has the dataset's detections under another key."""
    return tuple(
        replace(each, answer=replace(each.answer, detector=new))
        if isinstance(each, Decision) and each.answer and each.answer.detector == old
        else each
        for each in records
    )
