"""The inspector's two modes, and its exports."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QFileDialog, QFrame, QScrollArea, QTabBar, QWidget

from hbb2obb_gui.core.errors import InputError, reason_of
from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.findings.overlap.measures import Overlap, Pair
from hbb2obb_gui.tasks.report.overlap import as_csv, described
from hbb2obb_gui.ui.inspector.calculator import Calculator
from hbb2obb_gui.ui.inspector.results import Results
from hbb2obb_gui.ui.pdf import write_pdf
from hbb2obb_gui.ui.widgets import button, column, holding, named, plain_label, row

LIVE, CALCULATOR = 0, 1


class InspectorPanel(QWidget):
    """A calculator alone, until the first `show_live` adds the live mode."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("IoU inspector")
        self._live: Pair | str = ""  # A pair, or why there is none.
        self.comparison: Overlap | None = None
        self.modes = named(QTabBar(expanding=True, documentMode=True), "Inspector mode")
        self.modes.addTab("Live")
        self.modes.addTab("Calculator")
        self.modes.setCurrentIndex(CALCULATOR)
        self.calculator = Calculator()
        self.results = Results()
        self.message, self.status = plain_label(wrap=True), plain_label(wrap=True)
        self.copy_button = button("To calculator", self._copy_to_calculator, focus=False)
        self.csv_button = named(button("CSV…", lambda: self._ask_for_file("csv")), "Export as CSV")
        self.pdf_button = named(button("PDF…", lambda: self._ask_for_file("pdf")), "Export as PDF")
        self._lay_out()
        self.modes.hide()
        self.modes.currentChanged.connect(self._change_mode)
        self.calculator.changed.connect(self._refresh)
        self._change_mode()

    def showEvent(self, event: QShowEvent) -> None:
        self._refresh()
        super().showEvent(event)

    @property
    def _is_live(self) -> bool:
        return self.modes.currentIndex() == LIVE

    def show_live(self, live: Pair | str) -> None:
        """A hidden panel only remembers it."""
        changed, self._live = live != self._live, live
        if self.modes.isHidden():
            self.modes.show()
            self.modes.setCurrentIndex(LIVE)
        elif changed and self._is_live and self.isVisible():
            self._refresh()

    def _change_mode(self) -> None:
        live = self._is_live
        focused = self.focusWidget()
        if live and focused:  # The review's keys must work again at once.
            focused.clearFocus()
        for control in (self.modes, self.csv_button, self.pdf_button):
            control.setFocusPolicy(Qt.FocusPolicy.NoFocus if live else Qt.FocusPolicy.TabFocus)
        self.calculator.setVisible(not live)
        self.copy_button.setVisible(live)
        self._refresh()

    def _refresh(self) -> None:
        try:
            shown = self._live if self._is_live else self.calculator.pair()
        except InputError as error:
            shown = str(error)
        self.comparison = Overlap(shown) if isinstance(shown, Pair) else None
        if self.comparison:
            self.results.show_comparison(self.comparison)
        self.message.setText(shown if isinstance(shown, str) else "")
        self.message.setVisible(self.comparison is None)
        self.results.setVisible(self.comparison is not None)
        self.status.hide()
        for control in (self.copy_button, self.csv_button, self.pdf_button):
            control.setEnabled(self.comparison is not None)
        if self.comparison and self.comparison.pair.oriented:  # The calculator has no field for an angle.
            self.copy_button.setEnabled(False)

    def _copy_to_calculator(self) -> None:
        if isinstance(self._live, Pair):
            self.calculator.load(self._live)
            self.modes.setCurrentIndex(CALCULATOR)

    def _ask_for_file(self, kind: str) -> None:
        comparison = self.comparison  # A detection may arrive while the dialog is open.
        if comparison is None:
            return
        dialog = QFileDialog(self, f"Export as {kind.upper()}", f"iou.{kind}", f"{kind.upper()} (*.{kind})")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(kind)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(lambda name: self._export(comparison, kind, Path(name)))
        dialog.open()

    def _export(self, comparison: Overlap, kind: str, path: Path) -> None:
        try:
            if kind == "pdf":
                write_pdf(described(comparison), path)
            else:
                write_atomically(path, as_csv(comparison).encode(errors="backslashreplace"))
            self.status.setText(f"Wrote {path.name}")
        except OSError as error:
            self.status.setText(f"Could not write {path.name}: {reason_of(error)}. Choose another place.")
        self.status.show()

    def _lay_out(self) -> None:
        content = holding(column(self.calculator, self.message, self.results, None))
        content.setContentsMargins(8, 4, 8, 0)
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setMinimumWidth(content.minimumSizeHint().width() + 12)
        scroll.setWidget(content)
        foot = column(self.status, row(self.copy_button, None, self.csv_button, self.pdf_button), margin=6)
        self.setLayout(column(self.modes, scroll, foot, spacing=0))
