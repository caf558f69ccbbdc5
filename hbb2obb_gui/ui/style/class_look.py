"""How each class is drawn. It is kept by id, and a remap or a restore carries it along."""

from PySide6.QtGui import QColor

from hbb2obb_gui.review.class_colours import default_colour
from hbb2obb_gui.store import Store
from hbb2obb_gui.store.settings import CLASS_STYLES


class ClassLook:
    def __init__(self, store: Store) -> None:
        self._store = store
        stored = CLASS_STYLES.get(store)
        self._chosen = stored.get("colours", {})
        self.hidden: frozenset[int] = frozenset(stored.get("hidden", ()))

    def colour(self, class_id: int) -> QColor:
        return QColor(self._chosen.get(int(class_id)) or default_colour(int(class_id)))

    def set_colour(self, class_id: int, colour: QColor) -> None:
        self._chosen[int(class_id)] = colour.name()
        self._remember()

    def set_hidden(self, class_id: int, hidden: bool) -> None:
        self.hidden = self.hidden | {int(class_id)} if hidden else self.hidden - {int(class_id)}
        self._remember()

    def _remember(self) -> None:
        CLASS_STYLES.set(self._store, {"colours": self._chosen, "hidden": sorted(self.hidden)})
