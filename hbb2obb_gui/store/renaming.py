"""Rewrite the paths and label sets in the store's rows, after a folder has been renamed."""

import sqlite3
from collections.abc import Callable

from hbb2obb_gui.store.database import storable, text_of


def rename_in_rows(
    connection: sqlite3.Connection,
    new_file: Callable[[str], str],
    new_image: Callable[[str], str],
    new_label_set: Callable[[str, str], str],
) -> None:
    """`new_label_set` takes a row's label set and its image's new name. Two names may swap."""
    for name, rename in (("new_file", new_file), ("new_image", new_image), ("new_label_set", new_label_set)):
        connection.create_function(name, -1, _on_stored_text(rename))
    connection.execute(
        "UPDATE changes SET image = new_image(image), label_set = new_label_set(label_set, new_image(image))"
    )
    connection.execute("UPDATE writes SET file = new_file(file)")
    connection.execute("UPDATE OR IGNORE unsaved SET image = new_image(image), file = new_file(file)")
    connection.execute("UPDATE OR IGNORE open_batch SET file = new_file(file)")


def _on_stored_text(function: Callable[..., str]) -> Callable[..., str | bytes]:
    return lambda *stored: storable(function(*map(text_of, stored)))
