"""The options of the commands that write a new folder: `export`, `import`, `merge` and `split`."""

from dataclasses import dataclass
from pathlib import Path

from hbb2obb_gui.core.options import (
    REQUIRED,
    Choice,
    Location,
    Number,
    Several,
    Spec,
    Switch,
    Text,
    check_options,
    declared,
    option,
)
from hbb2obb_gui.dataset.formats.columns import Columns
from hbb2obb_gui.dataset.formats.registry import YOLO, annotation_suffixes, export_formats, import_formats
from hbb2obb_gui.dataset.labels.interface import Units
from hbb2obb_gui.dataset.video import VIDEO_SUFFIXES
from hbb2obb_gui.review.opening import COLUMNS_OPTION, ENCODING_OPTION, UNITS_OPTION

SOURCE_SUFFIXES = (*annotation_suffixes(), ".zip", *VIDEO_SUFFIXES)
_TRAINING = "what goes to training"  # A group of options.
_YOLO_TASKS = {"detect": "Boxes alone", "segment": "Polygons", "pose": "Keypoints"}
OUT = Spec(REQUIRED, Location(), "a new or empty folder", "New folder", metavar="DIR")
_VOC_INCLUSIVE = Spec(
    False, Switch(), "VOC counts pixels from 1 with both ends included, as its devkit does", "VOC inclusive"
)
_ONLY = Spec(
    None,
    Choice({"done": "Only images that are done"}),
    "take the finished images alone",
    "Only done",
    group=_TRAINING,
)
# The export's options that apply to one format alone.
FOR_ONE_FORMAT = {name: key for key, format in export_formats().items() for name in format.own_options}
_EXPORTED = {key: format.export_title for key, format in export_formats().items()}
_IMPORTED = {key: format.title for key, format in (import_formats() | {YOLO.key: YOLO}).items()}


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """Which images an export, an import or a merge hands to a trainer, and in which form."""

    out: Path = declared(OUT)
    val: float | None = option(
        None,
        Number(float, 0, 0.9, step=0.05, suffix="% of the images, in whole scenes"),
        "the share to hold out where there is no val split",
        label="Validation",
        unset=f"{YOLO.usual_val:.0%} for YOLO, else none",
        group=_TRAINING,
    )
    unlabelled: bool = option(
        False,
        Switch(),
        "keep unlabelled images, as background",
        label="Unlabelled images too",
        group=_TRAINING,
    )
    task: str | None = option(
        None,
        Choice(_YOLO_TASKS),
        "YOLO: write boxes, polygons or keypoints",
        label="Shapes",
        unset="as the labels have them",
        group=_TRAINING,
    )

    def __post_init__(self) -> None:
        check_options(self)


@dataclass(frozen=True, kw_only=True)
class ExportOptions(TrainingOptions):
    format: str = option(REQUIRED, Choice(_EXPORTED), "what to write", label="Format")
    by_split: bool = option(False, Switch(), "one COCO annotations.json for each split", label="By split")
    voc_inclusive: bool = declared(_VOC_INCLUSIVE)
    only: str | None = declared(_ONLY)


@dataclass(frozen=True, kw_only=True)
class ImportOptions(TrainingOptions):
    source: Path = option(
        REQUIRED,
        Location(f"Annotations or a video (*{' *'.join(SOURCE_SUFFIXES)})"),
        "a video, or a file, folder or zip archive of annotations",
        label="Source",
        metavar="SRC",
        positional=True,
    )
    labels: Path | None = option(
        None,
        Location(f"Annotations (*{' *'.join(annotation_suffixes())} *.zip)"),
        "a video's labels: a file, a zip archive, or a folder with a file for each frame",
        label="Labels",
        unset="none",
        metavar="FILE",
    )
    every: int = option(
        1, Number(int, 1, 100_000), "take every Nth frame of a video", label="Every", metavar="N"
    )
    keep_tracks: bool = option(
        False, Switch(), "keep track ids, by writing MOT or COCO and not YOLO", label="Keep track ids"
    )
    images: Path | None = option(
        None,
        Location(),
        "the images' folder or zip archive",
        label="Images",
        unset="near the annotations",
        metavar="DIR",
    )
    format: str | None = option(
        None, Choice(_IMPORTED), "which to read, where SRC holds several", label="Format", unset="find out"
    )
    encoding: str | None = declared(ENCODING_OPTION)
    units: Units | None = declared(UNITS_OPTION)
    columns: Columns | None = declared(COLUMNS_OPTION)
    voc_inclusive: bool = declared(_VOC_INCLUSIVE)


@dataclass(frozen=True, kw_only=True)
class MergeOptions(TrainingOptions):
    rename: tuple[str, ...] = option(
        (),
        Several(Text()),
        "rename a class in every dataset, to join it with another",
        label="Renames",
        metavar="OLD=NEW",
    )
    prefix: bool = option(False, Switch(), "start each image's name with its dataset's", label="Prefix")
    keep_order: bool = option(
        False, Switch(), "keep the first dataset's class ids; new classes follow", label="Keep order"
    )
    only: str | None = declared(_ONLY)


@dataclass(frozen=True)
class SplitOptions:
    among: list[str] = option(
        REQUIRED,
        Text(lambda text: [name.strip() for name in text.split(",")]),
        "the annotators' names, with commas between them",
        label="Annotators",
        metavar="A,B",
    )
    out: Path = declared(OUT)
    overlap: float = option(
        0.0,
        Number(float, 0, 1, step=0.05, suffix="% of the images go to two people"),
        "the share of the images that two people get",
        label="Overlap",
    )
