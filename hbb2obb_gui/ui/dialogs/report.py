"""The File menu's report."""

from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.options import REQUIRED, Choice, Location, Spec, Text
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.tasks.exchange.staging import Summary
from hbb2obb_gui.tasks.report import output
from hbb2obb_gui.tasks.report.content import described
from hbb2obb_gui.tasks.report.gathering import Report, default_title
from hbb2obb_gui.ui.dialogs.job_dialog import JobDialog
from hbb2obb_gui.ui.pdf import write_pdf
from hbb2obb_gui.ui.widgets import ask

_FORMATS = {
    "html": "HTML: one page, with plots and crops",
    "pdf": "PDF: the same, for print",
    "text": "Text",
    "csv": "CSV: for a spreadsheet",
    "json": "JSON: for programs",
}


class ReportDialog(JobDialog):
    def __init__(self, parent: QWidget | None, review: Review) -> None:
        root, files = review.dataset.root, f"Reports (*{' *'.join(output.SUFFIXES.values())})"
        specs = {
            "title": Spec("", Text(), "the report's heading", "Title", unset=default_title(review.dataset)),
            "format": Spec("html", Choice(_FORMATS), "what to write", "Format"),
            "out": Spec(
                REQUIRED, Location(files, folders=False, parse=root.joinpath), "where to write", "File"
            ),
        }
        introduction = "It covers the detections that the scan has made so far."
        super().__init__(parent, "Report", "Write report", "report", introduction, specs)
        self._review = review
        self.fields["out"].may_be_new = True
        self.fields["out"].field.setText(str(root / "report.html"))
        self.chosen.connect(lambda path: QDesktopServices.openUrl(QUrl.fromLocalFile(str(path))))

    def form_changed(self, name: str) -> None:
        """The format and the file's suffix follow each other."""
        super().form_changed(name)
        path, chooser = Path(self.fields["out"].text()), self.fields["format"]
        by_suffix = output.format_of(path)
        if by_suffix and name == "out":
            chooser.choose(by_suffix)
        elif by_suffix not in (None, chooser.currentData()):
            self.fields["out"].field.setText(str(path.with_suffix(output.SUFFIXES[chooser.currentData()])))

    def submit(self) -> None:
        title, format, out = self.fields.values().values()
        if (
            out.is_file()
            and ask(self, "Report", f"{out} exists already.", ["Replace it", "Cancel"]) == "Cancel"
        ):
            return

        def write(path: Path, progress: Progress) -> Summary:
            output.check_target(self._review, path, format)
            report = Report(self._review, progress, detect=False, title=title)
            if format == "pdf":
                write_pdf(described(report), path, progress)
            else:
                output.write_report(report, format, path, progress)
            return Summary("the report", report.warnings)

        self.write(write)
