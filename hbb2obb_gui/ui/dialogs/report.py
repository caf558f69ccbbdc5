"""The File menu's report."""

from pathlib import Path

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QDialog, QFileDialog, QFormLayout, QLineEdit, QWidget

from hbb2obb_gui.core.progress import Progress, Step
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.tasks.report import output
from hbb2obb_gui.tasks.report.content import described, progress_line
from hbb2obb_gui.tasks.report.gathering import Report, default_title
from hbb2obb_gui.ui.dialogs.forms import Scrolling, drop_down, progress_bar, retitle, show_progress
from hbb2obb_gui.ui.dialogs.messages import RemedyButtons, error_label
from hbb2obb_gui.ui.jobs import QtJob
from hbb2obb_gui.ui.pdf import write_pdf
from hbb2obb_gui.ui.widgets import ask, button, column, holding, named, plain_label, row

_FORMS = {
    "html": "HTML: one page, with plots and crops",
    "pdf": "PDF: the same, for print",
    "text": "Text",
    "csv": "CSV: for a spreadsheet",
    "json": "JSON: for programs",
}


class ReportDialog(QDialog):
    """Show it with `open()`. It deletes itself when it is closed."""

    def __init__(self, parent: QWidget | None, review: Review) -> None:
        super().__init__(parent)
        self.setWindowTitle("Report")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._review = review
        self._job: QtJob | None = None
        self._may_replace: Path | None = None
        self._written: Path | None = None

        self.form = drop_down("Format", _FORMS)
        self.form.currentIndexChanged.connect(self._follow_form)
        self.file = named(QLineEdit(str(review.dataset.root / "report.html")), "File")
        self.file.textChanged.connect(self._follow_file)
        fields = QFormLayout()
        fields.setContentsMargins(0, 0, 0, 0)
        self.title = named(QLineEdit(placeholderText=default_title(review.dataset)), "Title")
        fields.addRow("Title", self.title)
        fields.addRow("Format", self.form)
        fields.addRow("File", row(self.file, button("Browse…", self._browse)))
        self._fields = holding(fields)
        self.status = plain_label(
            "It covers the detections that the scan has made so far.", "muted", wrap=True
        )
        self.error, self._remedies, self._bar = error_label(), RemedyButtons(self), progress_bar()
        self._show, self._close = button("Open it", self._open_report), button("Close", self.reject)
        self._write = button("Write report", self._start)
        buttons = row(self._show, None, self._write, self._close)
        parts = (
            self._fields,
            Scrolling(column(self.status, self.error, None)),
            self._remedies,
            self._bar,
            buttons,
        )
        self.setLayout(column(*parts, margin=16, spacing=10))
        self._write.setDefault(True)
        self.resize(600, 280)
        self._set_job(None)

    def reject(self) -> None:
        """Cancel the work under way, or else close."""
        if self._job:
            self._job.stop()
            self._set_job(None)
            self.status.setText("Cancelled.")
        else:
            super().reject()

    def _path(self) -> Path:
        return self._review.dataset.root / Path(self.file.text().strip()).expanduser()

    def _follow_form(self) -> None:
        path, form = Path(self.file.text().strip()), self.form.currentData()
        if output.format_of(path) not in (None, form):
            self.file.setText(str(path.with_suffix(output.SUFFIXES[form])))

    def _follow_file(self, text: str) -> None:
        if form := output.format_of(Path(text.strip())):
            self.form.setCurrentIndex(self.form.findData(form))

    def _browse(self) -> None:
        pattern = f"Reports (*{output.SUFFIXES[self.form.currentData()]})"
        if chosen := QFileDialog.getSaveFileName(self, "Save the report", self.file.text(), pattern)[0]:
            self.file.setText(chosen)
            self._may_replace = self._path()  # The file dialog has asked.

    def _start(self) -> None:
        review, path, form = self._review, self._path(), self.form.currentData()
        if path.is_file() and path != self._may_replace:
            if ask(self, "Report", f"{path} exists already.", ["Replace it", "Cancel"]) == "Cancel":
                return
            self._may_replace = path

        title = self.title.text().strip()

        def task(progress: Progress) -> tuple[Path, list[str]]:
            output.check_target(review, path, form)
            report = Report(review, progress, detect=False, title=title)
            if form == "pdf":
                write_pdf(described(report), path, progress)
            else:
                output.write_report(report, form, path, progress)
            return path, [f"Wrote {path.name}. {progress_line(report)}", *report.warnings]

        job = QtJob(self, task)
        job.progressed.connect(self._progressed)
        job.succeeded.connect(self._succeeded)
        job.failed.connect(self._failed)
        self._written = None
        self._set_job(job)
        self._progressed(Step("Starting"))
        job.start()

    def _set_job(self, job: QtJob | None) -> None:
        self._job = job
        self._fields.setEnabled(not job)
        self._write.setEnabled(not job)
        self._bar.setVisible(bool(job))
        self._show.setVisible(bool(self._written))
        self._remedies.show_in(self.error, "")
        retitle(self._close, "Cancel" if job else "Close")

    def _progressed(self, step: Step) -> None:
        self.status.setText(str(step))
        show_progress(self._bar, step)

    def _succeeded(self, result: tuple[Path, list[str]]) -> None:
        self._written = self._may_replace = result[0]
        self._set_job(None)
        self.status.setText("\n".join(self._remedies.offer_for(result[1])))
        self._show.setFocus()

    def _failed(self, message: str) -> None:
        self._set_job(None)
        self.status.clear()
        self._remedies.show_in(self.error, message)

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._written)))
