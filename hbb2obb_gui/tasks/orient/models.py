"""Which segmenter a command or the window uses."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hbb2obb_gui.core.options import Location, declared, option
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.segmenter.model import DEFAULT_SAM_MODEL, SAM_DOWNLOAD, find_sam, is_present
from hbb2obb_gui.detector.settings import DEVICE, MODELS_DIR
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.store.settings import SAM_MODEL

if TYPE_CHECKING:
    from hbb2obb_gui.detector.segmenter.segmenter import Segmenter

DOWNLOAD_BUTTON = f"Download SAM 2.1 tiny ({SAM_DOWNLOAD})"


@dataclass(frozen=True)
class OrientOptions:
    out: Path | None = option(
        None,
        Location(),
        "where to write",
        label="Write into",
        unset="labels_obb in the dataset",
        metavar="DIR",
        short="-o",
    )
    sam_model: str = option(
        DEFAULT_SAM_MODEL,
        Location(parse=str),
        "a SAM or SAM 2 repository on Hugging Face, or its folder",
        label="Model",
        unset=f"{DEFAULT_SAM_MODEL}, downloaded once: {SAM_DOWNLOAD}",
        metavar="MODEL",
    )
    device: str | None = declared(DEVICE)
    models_dir: str | None = declared(MODELS_DIR)


class SamChoice(NamedTuple):
    name: str
    models_dir: str | None = None
    device: str | None = None
    may_download: bool = False

    @property
    def is_present(self) -> bool:
        return is_present(self.name, self.models_dir)

    def load(self, progress: Progress) -> "Segmenter":
        from hbb2obb_gui.detector.segmenter.runtime import open_sam
        from hbb2obb_gui.detector.segmenter.segmenter import Segmenter

        if self.may_download and self.name == DEFAULT_SAM_MODEL and not self.is_present:
            progress.notice(f"Downloading {self.name}: {SAM_DOWNLOAD}.")
        folder = find_sam(self.name, self.models_dir, progress, may_download=self.may_download)
        return Segmenter(open_sam(folder, self.device, progress))


def model_for(review: Review) -> SamChoice:
    """The latest run's model if it is on disk, else the default: the only one that the window downloads."""
    detector, last = review.settings.detector, SAM_MODEL.get(review.store)
    usual = SamChoice(DEFAULT_SAM_MODEL, detector.models_dir, detector.device)
    if len(last) == 2 and (named := SamChoice(last[0], last[1] or None, usual.device)).is_present:
        return named
    return usual
