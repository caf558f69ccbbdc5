"""Rewrite many files as one step: all of them or, even after a kill, none."""

import json
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from hbb2obb_gui.dataset.labels import read_label_bytes
from hbb2obb_gui.dataset.layout import Dataset
from hbb2obb_gui.errors import InputError, ReviewError, counted, reason_of
from hbb2obb_gui.files import write_or_remove
from hbb2obb_gui.progress import Progress, no_progress
from hbb2obb_gui.review.edits import Operation
from hbb2obb_gui.review.settings import CLASS_MAPS
from hbb2obb_gui.review.store import Store
from hbb2obb_gui.review.store.contents import key_of
from hbb2obb_gui.review.store.history import Rewrite

CLASS_MAPS_FILE = ":class_maps"  # The remembered class maps change with the ids, so they count as a file.
_SUFFIXES = (".txt", ".yaml", ".yml", ".names")


def read_file(dataset: Dataset, store: Store, file: str) -> bytes | None:
    if file == CLASS_MAPS_FILE:
        return json.dumps(store.setting(CLASS_MAPS, {}), sort_keys=True).encode()
    return read_label_bytes(_path(dataset, file))


def rewrite_files(
    dataset: Dataset,
    store: Store,
    rewrites: Sequence[Rewrite],
    operation: Operation,
    progress: Progress = no_progress,
) -> None:
    if store.is_newer or store.folder is None:
        raise ReviewError(
            "Nothing was changed: the dataset's store can't be used, so there would be no way back."
        )
    with store.locks.writing():
        take_back_unfinished_batch(dataset, store, lambda message: None)
        if not store.history.open_batch(rewrites):
            raise ReviewError(f"Nothing was changed: the store can't be written ({store.database.failure}).")
        try:
            for done, (file, before, after) in enumerate(rewrites):
                progress("Writing", done, len(rewrites))
                if read_file(dataset, store, file) != before:
                    raise ReviewError(
                        f"Nothing was changed: another program has just changed {file}. Try again."
                    )
                _write(dataset, store, file, after)
            if not store.history.commit_batch(
                operation.description,
                lambda connection: store.journal.insert(connection, operation, time.time()),
            ):
                raise ReviewError(
                    f"Nothing was changed: the store can't be written ({store.database.failure})."
                )
        except BaseException:
            take_back_unfinished_batch(dataset, store, lambda message: None)
            raise
    dataset.reload_names()


def take_back_unfinished_batch(dataset: Dataset, store: Store, notify: Callable[[str], None]) -> None:
    if not store.history.unfinished_batch():
        return
    with store.locks.writing():  # Waits for a batch that is still running.
        taken_back = 0
        for file, before, after in store.history.unfinished_batch():
            if key_of(read_file(dataset, store, file)) == after:
                _write(dataset, store, file, store.history.content(before))
                taken_back += 1
        store.history.drop_batch()
    dataset.reload_names()
    if taken_back:
        notify(f"A remap or restore was cut short. {counted(taken_back, 'file')} went back to before it.")


def _write(dataset: Dataset, store: Store, file: str, content: bytes | None) -> None:
    if file == CLASS_MAPS_FILE:
        return store.remember(CLASS_MAPS, json.loads(content or b"{}"))
    try:
        write_or_remove(_path(dataset, file), content)
    except OSError as error:
        raise ReviewError(f"{file} can't be written: {reason_of(error)}.") from error


def _path(dataset: Dataset, file: str) -> Path:
    """A store can come from a stranger, so it may name only this dataset's label and names files."""
    path = Path(os.path.normpath(dataset.root / file))
    ours = path.is_relative_to(dataset.root) or path.is_relative_to(dataset.label_folder)
    if path == dataset.names.path or (ours and path.suffix.lower() in _SUFFIXES):
        return path
    raise InputError(
        f"The store has a record of {file}, which is outside the dataset. "
        "Run again with the --hbb_dir and --map_path that were used then."
    )
