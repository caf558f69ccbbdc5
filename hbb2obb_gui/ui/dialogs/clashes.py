"""Ask which side wins where the annotator and another program changed one line."""

from PySide6.QtWidgets import QButtonGroup, QDialog, QRadioButton, QScrollArea, QWidget

from hbb2obb_gui.review.reconcile import BothChanged, Clash
from hbb2obb_gui.ui.widgets import column, dialog_buttons, holding, named, plain_label, without_mnemonics


class ClashDialog(QDialog):
    def __init__(self, parent: QWidget, clash: BothChanged) -> None:
        super().__init__(parent)
        self.setWindowTitle("Two changes to one line")
        self.mine: dict[Clash, QRadioButton] = {}
        lines = column()
        for each in clash.clashes:
            sides = QButtonGroup(self)
            lines.addWidget(plain_label(f"Line {each.line} was: {each.before.strip()}", "heading"))
            for who, line in (("Yours", each.ours), ("The other program's", each.theirs)):
                text = f"{who}: {'deleted' if line is None else line.strip()}"
                choice = named(QRadioButton(without_mnemonics(text)), f"Line {each.line}, {text}")
                sides.addButton(choice)
                lines.addWidget(choice)
                self.mine.setdefault(each, choice).setChecked(True)
        lines.addStretch()
        scroller = named(QScrollArea(widgetResizable=True), "Lines that both changed")
        scroller.setWidget(holding(lines))
        why = f"Another program changed {clash.file}. All other changes are kept. Choose for these:"
        self.setLayout(column(plain_label(why, wrap=True), scroller, dialog_buttons(self, "Save"), margin=14))
        self.resize(560, 300)


def choose_sides(parent: QWidget, clash: BothChanged) -> dict[Clash, bool] | None:
    """Per line, whether ours is kept. None where the annotator leaves it open."""
    dialog = ClashDialog(parent, clash)
    accepted = dialog.exec()
    dialog.deleteLater()
    return {each: mine.isChecked() for each, mine in dialog.mine.items()} if accepted else None
