"""The classes' colours and which of them are hidden, as the store keeps them."""

import colorsys
from collections.abc import Mapping
from typing import Any

from hbb2obb_gui.store import Store
from hbb2obb_gui.store.settings import CLASS_STYLES, ClassStyles

# Bright enough to show on photographs, and ordered so that the first few differ most.
_PALETTE = (
    *("#3ddc84", "#ff5fa2", "#40c4ff", "#ffd21f", "#b388ff", "#ff7a29"),
    *("#1de9d6", "#f44336", "#b5e61d", "#5c7cfa", "#e040fb", "#d7b48c"),
)
_GOLDEN_TURN = 0.381966
_SHADES = ((0.75, 0.95), (0.4, 1.0), (0.9, 0.72))  # Saturation and value.


class ClassColours:
    """They are kept by class id. A remap or a restore carries them along."""

    def __init__(self, store: Store) -> None:
        self._store = store
        stored = CLASS_STYLES.get(store)
        self._chosen = stored.get("colours", {})
        self.hidden = frozenset(stored.get("hidden", ()))

    def colour(self, class_id: int) -> str:
        return self._chosen.get(int(class_id)) or default_colour(int(class_id))

    def set_colour(self, class_id: int, colour: str) -> None:
        self._chosen[class_id] = colour
        self._remember()

    def set_hidden(self, class_id: int, hidden: bool) -> None:
        self.hidden = self.hidden | {class_id} if hidden else self.hidden - {class_id}
        self._remember()

    def _remember(self) -> None:
        CLASS_STYLES.set(self._store, {"colours": self._chosen, "hidden": sorted(self.hidden)})


def default_colour(class_id: int) -> str:
    if 0 <= class_id < len(_PALETTE):
        return _PALETTE[class_id]
    parts = colorsys.hsv_to_rgb(class_id * _GOLDEN_TURN % 1, *_SHADES[class_id % len(_SHADES)])
    return "#" + "".join(f"{round(255 * part):02x}" for part in parts)


def remapped_styles(styles: ClassStyles, mapping: Mapping[int, int]) -> dict[str, Any]:
    """Each class takes its colour along. Joined classes are hidden only if all of them were."""
    colours, hidden = styles.get("colours", {}), styles.get("hidden", [])
    lowest = {new: old for old, new in sorted(mapping.items(), reverse=True)}
    taken = {new: colours.get(old, default_colour(old)) for new, old in lowest.items()}
    return {
        "colours": {str(new): colour for new, colour in taken.items() if colour != default_colour(new)},
        "hidden": sorted(lowest.keys() - {new for old, new in mapping.items() if old not in hidden}),
    }
