"""DOTA: four corners in pixels, a class name, and 1 or 2 for a difficult box."""

from hbb2obb_gui.core.boxes import Outline
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.exchange.rows import numbers
from hbb2obb_gui.dataset.labels.grammar import number_in
from hbb2obb_gui.dataset.labels.named import Item, item_of

_HEADERS = ("imagesource", "gsd", "acquisition")


def dota_row(fields: list[str]) -> Item | None:
    if fields[0].lower().startswith(_HEADERS):
        return None
    corners, words = fields[:8], fields[8:]
    difficult = number_in(words[-1]) if len(words) > 1 else None
    if not words or number_in(words[0]) is not None:
        raise InputError("a DOTA row is eight numbers, a class name and perhaps a difficulty")
    name = " ".join(words if difficult is None else words[:-1])
    return item_of(name, Outline.of(numbers(corners), oriented=True), {"difficult": bool(difficult)})
