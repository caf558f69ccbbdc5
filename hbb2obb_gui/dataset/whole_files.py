"""Temporary: the old names, until their last users are free to change."""

from typing import Any

from hbb2obb_gui.dataset.dataset import Dataset


def parts_of(dataset: Dataset, *arguments: Any) -> dict[str, bytes | None]:
    return dataset.files.parts_in(*arguments)


def with_parts(dataset: Dataset, *arguments: Any) -> bytes:
    return dataset.files.with_parts(*arguments) or b""


def renumbered(dataset: Dataset, *arguments: Any) -> bytes:
    return dataset.files.renumbered(*arguments)
