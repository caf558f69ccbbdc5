"""The steps that every save of a label file takes."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from hbb2obb_gui.core.errors import InputError, ReviewError, reason_of
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.store import Store


class SaveFailed(ReviewError):
    pass


class ChangedMeanwhile(Exception):
    """Another program wrote the file during the save, which can be tried again."""


@contextlib.contextmanager
def failing_to_save(file: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SaveFailed(f"{file} can't be saved: {reason_of(error)}.") from error
    except InputError as error:
        raise SaveFailed(str(error)) from error


def keep_original(dataset: Dataset, store: Store, path: Path, content: bytes | None) -> None:
    """Keep the bytes about to be replaced. That takes a while, so check afterwards that they still hold."""
    file = dataset.relative(path)
    if not store.keep_original(file, content):
        raise SaveFailed(
            f"{file} can't be saved: there is nowhere to keep its present content first "
            f"({store.database.failure or 'the store is in memory'})."
        )
    if dataset.read_file(path) != content:
        raise ChangedMeanwhile
