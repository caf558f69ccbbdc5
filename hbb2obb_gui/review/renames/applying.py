"""Give the store's rows and settings their new paths and label sets, in one transaction."""

import json
import posixpath
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.review import batch
from hbb2obb_gui.review.label_sets import renamed_settings, stored_key
from hbb2obb_gui.review.renames.moves import Moves
from hbb2obb_gui.review.renames.samples import LABEL_SAMPLES, SampledFile
from hbb2obb_gui.store import Store, contents, set_setting
from hbb2obb_gui.store.renaming import rename_in_rows, replace_version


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
    old_names = {*renames.whole_sets, *(name for name, _ in renames.parts)}
    new_names = {*renames.whole_sets.values(), *renames.parts.values()}
    keys = {name: stored_key(store, name) for name in old_names | new_names}
    names = {key: name for name, key in keys.items()}
    settings = _new_settings(store, renames) | {LABEL_SAMPLES: samples}
    numberings = _earlier_numberings(store, renames.whole_sets)

    def new_key(key: str, image: str) -> str:
        return keys[renames.new_label_set(names[key], image)] if key in names else key

    def transaction(connection: sqlite3.Connection) -> None:
        rename_in_rows(connection, cache(renames.files.new_path), cache(renames.images.new_path), new_key)
        for name, value in settings.items():
            set_setting(connection, name, value)
        for key, content in numberings.items():
            replace_version(connection, batch.NUMBERING_FILE, key, contents.keep(connection, content))

    with store.database.durably():
        if not store.database.write(transaction):
            raise ReviewError(
                "A label folder has been moved, and its decisions can't follow it: the store can't be "
                f"written ({store.database.failure})."
            )


def _new_settings(store: Store, renames: Renames) -> dict[str, object]:
    settings = renamed_settings(store, renames.whole_sets, renames.files.new_path)
    for name, moves in (
        ("hbb_dir", renames.files),
        ("map_path", renames.files),
        ("position", renames.images),
    ):
        if path := store.setting(name, ""):
            settings[name] = moves.new_path(path)
    if numbering := batch.numbering(store):
        settings[batch.NUMBERING] = _renamed_numbering(numbering, renames.whole_sets)
    return settings


def _earlier_numberings(store: Store, new_names: Mapping[str, str]) -> dict[str, bytes]:
    """The records of remaps that a restore can bring back, renamed, by their present keys."""
    versions = {}
    for key in filter(None, (write.before for write in store.history.writes_of(batch.NUMBERING_FILE))):
        with suppress(ReviewError):  # Restoring reports the damage.
            numbering = json.loads(store.history.content(key) or b"{}")
            versions[key] = json.dumps(_renamed_numbering(numbering, new_names), sort_keys=True).encode()
    return versions


def _renamed_numbering(numbering: dict[str, Any], new_names: Mapping[str, str]) -> dict[str, Any]:
    renamed = dict(numbering)
    if "label_set" in numbering:
        renamed["label_set"] = new_names.get(numbering["label_set"], numbering["label_set"])
    if "remaps" in numbering:
        renamed["remaps"] = [[new_names.get(name, name), pairs] for name, pairs in numbering["remaps"]]
    return renamed
