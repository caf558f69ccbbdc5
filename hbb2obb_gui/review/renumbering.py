"""Class ids change, by a remap or by another program, and what was recorded under the old ones follows."""

import json
from typing import TYPE_CHECKING

from hbb2obb_gui.review.batch import NUMBERING_FILE, numbering, remapped_ids
from hbb2obb_gui.store.history import ORIGINALS

if TYPE_CHECKING:
    from hbb2obb_gui.review.session import Session


def class_ids_since(session: "Session", moment: str) -> dict[int, int] | None:
    """Today's id of each class in the lines written at that moment. None where none has changed."""
    remaps, history = numbering(session.store).get("remaps", []), session.store.history
    if not remaps or session.dataset.format.labels:  # The other formats' lines hold names.
        return None
    keys = history.keys_at(ORIGINALS._replace(last_write=moment), NUMBERING_FILE)
    if not keys:
        return None
    earlier = json.loads(history.content(keys[NUMBERING_FILE]) or b"{}").get("remaps", [])
    return remapped_ids(remaps[len(earlier) :], session.dataset.label_set)
