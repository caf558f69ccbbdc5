"""Give the store's rows and settings their new paths and label sets, in one transaction."""

import posixpath
import sqlite3
from dataclasses import dataclass, field
from functools import cache

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.review.label_sets import renamed_settings
from hbb2obb_gui.review.renames.moves import Moves
from hbb2obb_gui.review.renames.samples import LABEL_SAMPLES, SampledFile
from hbb2obb_gui.store import Store, set_setting
from hbb2obb_gui.store.renaming import rename_in_rows
from hbb2obb_gui.store.renumberings import rename_label_sets
from hbb2obb_gui.store.settings import HBB_DIR, MAP_PATH, POSITION


@dataclass
class Renames:
    """It is falsy where nothing changes."""

    files: Moves
    images: Moves
    whole_sets: dict[str, str] = field(default_factory=dict)  # Label sets' new names, by the old.
    parts: dict[tuple[str, str], str] = field(default_factory=dict)  # By label set and folder of images.

    def __bool__(self) -> bool:
        return bool(self.files.made() or self.images.made() or self.whole_sets or self.parts)

    def new_label_set(self, label_set: str, image: str) -> str:
        part = self.parts.get((label_set, posixpath.dirname(image)))
        return part or self.whole_sets.get(label_set, label_set)


def apply_renames(store: Store, renames: Renames, samples: list[SampledFile]) -> None:
    settings = _new_settings(store, renames) | {LABEL_SAMPLES.name: samples}

    def transaction(connection: sqlite3.Connection) -> None:
        new_file, new_image = cache(renames.files.new_path), cache(renames.images.new_path)
        rename_in_rows(connection, new_file, new_image, renames.new_label_set)
        rename_label_sets(connection, renames.whole_sets)
        for name, value in settings.items():
            set_setting(connection, name, value)

    with store.database.durably():
        if not store.database.write(transaction):
            raise ReviewError(
                "A label folder has been moved, and its decisions can't follow it: the store can't be "
                f"written ({store.database.failure})."
            )


def _new_settings(store: Store, renames: Renames) -> dict[str, object]:
    settings = renamed_settings(store, renames.whole_sets, renames.files.new_path)
    for setting, moves in ((HBB_DIR, renames.files), (MAP_PATH, renames.files), (POSITION, renames.images)):
        if path := setting.get(store):
            settings[setting.name] = moves.new_path(path)
    return settings
