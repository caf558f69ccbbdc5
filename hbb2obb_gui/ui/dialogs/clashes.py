"""Ask which side wins where the annotator and another program changed one object."""

import math
from collections.abc import Collection
from textwrap import shorten

from PySide6.QtWidgets import QButtonGroup, QRadioButton, QWidget

from hbb2obb_gui.core.boxes import Form
from hbb2obb_gui.dataset.labels.merge import Clash
from hbb2obb_gui.dataset.labels.objects import Key, LabelObject
from hbb2obb_gui.dataset.names.choice import ClassNames
from hbb2obb_gui.review.document import BothChanged
from hbb2obb_gui.ui.dialogs.base import Dialog, Scrolling
from hbb2obb_gui.ui.widgets import column, named, plain_label, without_mnemonics

_MOST_QUOTED = 600  # Characters of a label.


class ClashDialog(Dialog):
    """Neither side is chosen at first, since it may open while someone is pressing Enter on findings."""

    def __init__(self, parent: QWidget, clash: BothChanged, names: ClassNames, undoing: bool) -> None:
        super().__init__(parent, "Two changes to one object", "Go on" if undoing else "Save")
        self.reject_button.retitle("Cancel" if undoing else "Later")
        self.sides: dict[Clash, QButtonGroup] = {}
        lines = column()
        for each in clash.clashes:
            sides = self.sides[each] = QButtonGroup(self)
            sides.idToggled.connect(self._allow_saving)
            was = f"was: {_in_words(each.before, each.keys, names)}" if each.before else "is new"
            heading = each.place[0].upper() + each.place[1:]
            lines.addWidget(plain_label(f"{heading} {was}", "heading"))
            our_words, their_words = (_in_words(side, each.keys, names) for side in (each.ours, each.theirs))
            for ours, text, side in (
                (True, f"{'Back to' if undoing else 'Yours'}: {our_words}", each.ours),
                (False, f"The other program's: {their_words}", each.theirs),
            ):
                choice = named(QRadioButton(without_mnemonics(text)), f"{heading}, {text}")
                sides.addButton(choice, ours)
                lines.addWidget(choice)
                if side and our_words == their_words:  # As two polygons in one box do.
                    lines.addWidget(plain_label(shorten(side.line, _MOST_QUOTED), "muted", wrap=True))
        lines.addStretch()
        scroller = Scrolling(lines, "Objects that both changed")
        self._allow_saving()
        why = f"Another program changed {clash.file}. All else is kept. Choose for {clash.image}:"
        self.lay_out(plain_label(why, wrap=True), scroller)
        scroller.setFocus()
        self.resize(720, 320)

    def _allow_saving(self) -> None:
        self.accept_button.setEnabled(all(sides.checkedButton() for sides in self.sides.values()))


def choose_sides(
    parent: QWidget, clash: BothChanged, names: ClassNames, undoing: bool = False
) -> dict[Clash, bool] | None:
    """Per object, whether ours is kept. None where the annotator leaves it open."""
    dialog = ClashDialog(parent, clash, names, undoing)
    accepted = dialog.exec()
    dialog.deleteLater()
    return {each: bool(sides.checkedId()) for each, sides in dialog.sides.items()} if accepted else None


def _in_words(side: LabelObject | None, keys: Collection[Key], names: ClassNames) -> str:
    if side is None:
        return "deleted"
    words = [side.in_words(keys)]
    if side.box:
        xc, yc, width, height, angle = side.box.frame
        place = f"{width:.0f} × {height:.0f} at {xc:.0f}, {yc:.0f}"
        if side.box.form is Form.ORIENTED:
            place += f", turned by {round(math.degrees(angle))}°"
        words.insert(0, f"{names.label(side.box.class_id)}, {place}")
    return "; ".join(filter(None, words))
