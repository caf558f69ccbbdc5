"""The options of `orient`, which also say which segmenter the window snaps boxes with."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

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
    may_download: bool = False

    @property
    def has_model(self) -> bool:
        return is_present(self.sam_model, self.models_dir)

    def load_model(self, progress: Progress) -> "Segmenter":
        from hbb2obb_gui.detector.segmenter.runtime import open_sam
        from hbb2obb_gui.detector.segmenter.segmenter import Segmenter

        if self.may_download and self.sam_model == DEFAULT_SAM_MODEL and not self.has_model:
            progress.notice(f"Downloading {self.sam_model}: {SAM_DOWNLOAD}.")
        folder = find_sam(self.sam_model, self.models_dir, progress, may_download=self.may_download)
        return Segmenter(open_sam(folder, self.device, progress))


def model_for(review: Review) -> OrientOptions:
    """The latest run's model if it is on disk, else the default: the only one that the window downloads."""
    detector, last = review.settings.detector, SAM_MODEL.get(review.store)
    if len(last) == 2 and is_present(last[0], last[1]):
        return OrientOptions(sam_model=last[0], models_dir=last[1] or None, device=detector.device)
    return OrientOptions(models_dir=detector.models_dir, device=detector.device)
