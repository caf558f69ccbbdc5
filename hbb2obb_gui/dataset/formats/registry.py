"""The one list of formats, and finding out which of them a file has."""

from pathlib import Path

from hbb2obb_gui.dataset.formats.base import EditableFormat, Format
from hbb2obb_gui.dataset.formats.coco.format import Coco
from hbb2obb_gui.dataset.formats.collection import Collection
from hbb2obb_gui.dataset.formats.csv_table.format import CsvTable
from hbb2obb_gui.dataset.formats.cvat import Cvat
from hbb2obb_gui.dataset.formats.dota_results import DotaResults
from hbb2obb_gui.dataset.formats.hugging_face import HuggingFace
from hbb2obb_gui.dataset.formats.label_studio import LabelStudio
from hbb2obb_gui.dataset.formats.labelme import Labelme
from hbb2obb_gui.dataset.formats.mmdetection import MmDetection
from hbb2obb_gui.dataset.formats.mot.format import Mot
from hbb2obb_gui.dataset.formats.mot.kitti import KittiTracks
from hbb2obb_gui.dataset.formats.named_rows import NamedRows
from hbb2obb_gui.dataset.formats.ndjson import Ndjson
from hbb2obb_gui.dataset.formats.roboflow import Roboflow
from hbb2obb_gui.dataset.formats.rows import Dota, Kitti, VisDrone
from hbb2obb_gui.dataset.formats.shared import SharedFormat
from hbb2obb_gui.dataset.formats.voc.format import Voc
from hbb2obb_gui.dataset.formats.yolo.format import Yolo

YOLO = Yolo()  # What a dataset with no labels gets, and what `import`, `merge` and `orient` write.
FORMATS: list[Format] = [
    YOLO,
    Coco(),
    Voc(),
    Labelme(),
    HuggingFace(),
    CsvTable(),
    Mot(),
    KittiTracks(),
    Ndjson(),
    Cvat(),
    LabelStudio(),
    Dota(),
    Kitti(),
    VisDrone(),
    NamedRows(),
    MmDetection(),
    Roboflow(),
    DotaResults(),
]


def per_image_formats() -> list[EditableFormat]:
    """The editable ones with a file for each image, by precedence. `shared_formats` come after them."""
    return [each for each in FORMATS if isinstance(each, EditableFormat) and not each.many_images]


def shared_formats() -> list[SharedFormat]:
    return [each for each in FORMATS if isinstance(each, SharedFormat)]


def import_formats() -> dict[str, Format]:
    return {each.key: each for each in FORMATS if each.can_import}


def export_formats() -> dict[str, Format]:
    return {each.key: each for each in FORMATS if each.export_title}


def format_for_frames(frames: Collection) -> Format:
    """One that keeps a video's track ids, which YOLO's trainer would refuse."""
    if all(item.boxes.tracks is None for item in frames.items):
        return YOLO
    is_plain = all(item.boxes.outlines is None and item.labelled for item in frames.items)
    return (
        Mot() if is_plain and not any(each.mask for item in frames.items for each in item.details) else Coco()
    )


def annotation_suffixes() -> tuple[str, ...]:
    """Those of the files that can be imported."""
    return tuple(dict.fromkeys(suffix for each in import_formats().values() for suffix in each.suffixes))


def imported_format(path: Path) -> Format | None:
    """The format that a file looks like, of those that can be imported. A detector's results are of none."""
    return next((each for each in import_formats().values() if each.holds_labels(path)), None)


def shared_format(path: Path) -> SharedFormat | None:
    """For a file that the user has named."""
    return next((each for each in shared_formats() if each.recognises(path)), None)


def shared_titles() -> str:
    """For messages and help, such as "COCO"."""
    return " or ".join(each.title for each in shared_formats())


def shared_file_filter() -> str:
    """For a file dialog."""
    patterns = dict.fromkeys(f"*{suffix}" for each in shared_formats() for suffix in each.suffixes)
    return f"{shared_titles()} ({' '.join(patterns)})"
