"""Ask which side wins where the annotator and another program changed one line."""

from PySide6.QtWidgets import QButtonGroup, QDialog, QRadioButton, QScrollArea, QWidget

from hbb2obb_gui.dataset.labels.grammar import class_of
from hbb2obb_gui.dataset.names.choice import ClassNames
from hbb2obb_gui.review.reconcile import BothChanged, Clash
from hbb2obb_gui.ui.widgets import column, dialog_buttons, holding, named, plain_label, without_mnemonics


class ClashDialog(QDialog):
    """Neither side is chosen at first, since it may open while someone is pressing Enter on findings."""

    def __init__(self, parent: QWidget, clash: BothChanged, names: ClassNames) -> None:
        super().__init__(parent)
        self.setWindowTitle("Two changes to one line")
        self.sides: dict[Clash, QButtonGroup] = {}
        lines = column()
        for each in clash.clashes:
            sides = self.sides[each] = QButtonGroup(self)
            sides.idToggled.connect(self._allow_saving)
            lines.addWidget(plain_label(f"Line {each.line} was: {_in_words(each.before, names)}", "heading"))
            for ours, who, line in ((True, "Yours", each.ours), (False, "The other program's", each.theirs)):
                text = f"{who}: {_in_words(line, names)}"
                choice = named(QRadioButton(without_mnemonics(text)), f"Line {each.line}, {text}")
                sides.addButton(choice, ours)
                lines.addWidget(choice)
        lines.addStretch()
        scroller = named(QScrollArea(widgetResizable=True), "Lines that both changed")
        scroller.setWidget(holding(lines))
        buttons = dialog_buttons(self, "Save", "Later")
        self._save = buttons.buttons()[0]
        self._allow_saving()
        why = f"Another program changed {clash.file}. All other changes are kept. Choose for these:"
        self.setLayout(column(plain_label(why, wrap=True), scroller, buttons, margin=14))
        scroller.setFocus()
        self.resize(560, 300)

    def _allow_saving(self) -> None:
        self._save.setEnabled(all(sides.checkedButton() for sides in self.sides.values()))


def choose_sides(parent: QWidget, clash: BothChanged, names: ClassNames) -> dict[Clash, bool] | None:
    """Per line, whether ours is kept. None where the annotator leaves it open."""
    dialog = ClashDialog(parent, clash, names)
    accepted = dialog.exec()
    dialog.deleteLater()
    return {each: bool(sides.checkedId()) for each, sides in dialog.sides.items()} if accepted else None


def _in_words(line: str | None, names: ClassNames) -> str:
    if line is None:
        return "deleted"
    class_id = class_of(line)
    return line.strip() + (f"  ({names.label(class_id)})" if class_id in names.by_id else "")
