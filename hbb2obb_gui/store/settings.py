"""What a dataset's store remembers beside the journal: each setting's stored name, type and default.

The names and the JSON are part of the store's format, so a change to either needs a migration.
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Annotated, Any, Generic, Protocol, TypedDict, TypeVar

import msgspec

_T = TypeVar("_T")


class _Store(Protocol):
    def setting(self, name: str) -> Any: ...
    def remember(self, name: str, value: object) -> None: ...


@dataclass(frozen=True)
class Setting(Generic[_T]):
    name: str
    type: type[_T]
    default: _T

    def get(self, store: _Store) -> _T:
        """A stored value of the wrong shape gives the default."""
        try:
            return self.checked(store)
        except ValueError:
            return deepcopy(self.default)

    def checked(self, store: _Store) -> _T:
        """A stored value of the wrong shape raises a ValueError."""
        stored = store.setting(self.name)
        try:
            return (
                deepcopy(self.default)
                if stored is None
                else msgspec.convert(stored, self.type, str_keys=True)
            )
        except msgspec.ValidationError as error:
            raise ValueError(str(error)) from error

    def set(self, store: _Store, value: _T) -> None:
        store.remember(self.name, value)

    def of_fits(self, of_fits: bool = True) -> "Setting[_T]":
        """Oriented fits remember a detector of their own, apart from the dataset's other labels."""
        return replace(self, name=f"fits_{self.name}") if of_fits else self


class Thresholds(TypedDict, total=False):
    conf: Annotated[float, msgspec.Meta(ge=0, le=1)]
    merge_iou: Annotated[float, msgspec.Meta(ge=0, le=1)]


class ClassStyles(TypedDict, total=False):
    colours: dict[int, str]  # As "#rrggbb", where it isn't the class's usual one.
    hidden: list[int]


# How the dataset is read. Paths are relative to its root.
HBB_DIR = Setting("hbb_dir", str, "")
MAP_PATH = Setting("map_path", str, "")
ENCODING = Setting("encoding", str, "")
IGNORED_CLASSES = Setting("ignore_classes", list[str], [])

# Where the detections come from.
DETECTOR = Setting("detector", dict[str, Any], {})  # Fields of `DetectorSettings`.
PREDICTIONS = Setting("predictions", str, "")
LEARNED = Setting("learned", str, "")  # The fingerprint of held-out detections.
MODEL_NAME = Setting("model_name", list[str], [])  # A name such as `geotrax`, and the file that it led to.
CLASS_MAPS = Setting("class_maps", dict[str, dict[int, int]], {})  # By the source's key.
# Whether the source's classes met the dataset's by id. None until a source has been used.
MATCHED_BY_ID = Setting[bool | None]("matched_by_id", bool, None)
THRESHOLDS = Setting("thresholds", Thresholds, Thresholds())
APPEARANCE = Setting("appearance", bool, False)
SAM_MODEL = Setting("sam_model", list[str], [])  # Its name and its `models_dir`, at the latest run.

# The window.
POSITION = Setting("position", str, "")  # The image that was open last.
CLASS_STYLES = Setting("class_look", ClassStyles, ClassStyles())

# The label sets.
LAST_OPENED = Setting("last_label_set", str, "")  # Of upright boxes, and not by an export.
ORIENTED_FROM = Setting("oriented_from", dict[str, str], {})  # Each oriented folder's upright `hbb_dir`.
NAMES_OF_EDITS = Setting("names_of_edits", dict[int, str], {})  # The class names at the latest edit.
# By label set: the key of the latest remap, and the names that its decisions' ids stand for.
NAMES_OF_DECISIONS = Setting("names_of_decisions", dict[str, tuple[str, dict[int, str]]], {})
# The ids given to names that only label files hold, by "label set:whether there is a names file".
CLASS_IDS = Setting("class_ids", dict[str, dict[int, str]], {})
# Each time that label sets were renamed: an id of that moment, and the new names by the old.
RENAMED_LABEL_SETS = Setting("renamed_label_sets", list[tuple[str, dict[str, str]]], [])

# The store itself.
HOME = Setting("home", int, 0)  # The ctime of its .gitignore, which no copy of that file has.
HISTORY_IS_TORN = Setting("history_is_torn", bool, False)  # Damage has cost earlier versions of files.

# The team.
OWN_ANNOTATOR = Setting("annotator", str, "")  # The person whom a package was split for.
SPLITS_MADE = Setting("splits", list[str], [])  # Their ids.
COLLECTED_FROM = Setting("collected_from", list[str], [])  # The annotators' names.
AUDIT_BOUND = Setting("audit_bound", float, 0.05)  # The error rate that the user wants to stay under.
