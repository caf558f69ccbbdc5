"""Rewrite the paths and label sets in the store's rows, after a folder has been renamed."""

import sqlite3
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from hbb2obb_gui.store.database import from_json, storable, text_of, to_json
from hbb2obb_gui.store.renumberings import Renumbering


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


def rename_label_sets(connection: sqlite3.Connection, new_names: Mapping[str, str]) -> None:
    for its_id, details in connection.execute("SELECT id, details FROM renumberings").fetchall():
        old = from_json(details, Renumbering)
        new_ids = {new_names.get(name, name): ids for name, ids in old.new_ids.items()}
        new = replace(old, label_set=new_names.get(old.label_set, old.label_set), new_ids=new_ids)
        connection.execute("UPDATE renumberings SET details = ? WHERE id = ?", (to_json(new), its_id))


def _on_stored_text(function: Callable[..., str]) -> Callable[..., str | bytes]:
    return lambda *stored: storable(function(*map(text_of, stored)))
