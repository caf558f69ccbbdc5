"""Choose a report's format, and put it where it can do no harm."""

import io
from collections.abc import Iterator
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import real_path, write_output
from hbb2obb_gui.core.paths import STORE_FOLDER
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.formats.registry import YOLO, per_image_formats, shared_formats
from hbb2obb_gui.dataset.images import IMAGE_SUFFIXES
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES, is_names_file
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.tasks.report.as_csv import csv_pieces
from hbb2obb_gui.tasks.report.content import described
from hbb2obb_gui.tasks.report.gathering import Report
from hbb2obb_gui.tasks.report.records import json_pieces
from hbb2obb_gui.tasks.report.rendering import html_pieces, text_pieces

SUFFIXES = {"text": ".txt", "json": ".json", "csv": ".csv", "html": ".html", "pdf": ".pdf"}
_OTHERS_SUFFIXES = (*IMAGE_SUFFIXES, *YAML_SUFFIXES, ".pt", ".onnx", ".xml")


def format_of(path: Path) -> str | None:
    suffix = path.suffix.lower()
    return "html" if suffix == ".htm" else next((k for k, v in SUFFIXES.items() if v == suffix), None)


def check_target(review: Review, path: Path, file_format: str) -> None:
    """Raises InputError where the report would replace, or pass for, a part of the dataset."""
    dataset, real = review.dataset, real_path(path)
    if path.is_dir():
        raise InputError(f"{path} is not a file. Name one, such as report{SUFFIXES[file_format]}.")
    inputs = (dataset.names.path, review.settings.predictions, *dataset.files.shared)
    # Any text file among YOLO labels is read as labels, whatever it holds.
    is_among_labels = any(
        YOLO.has_suffix(each.name) and dataset.holds_labels(each.parent) for each in {real, path.absolute()}
    )
    formats = [each for each in (*per_image_formats(), *shared_formats()) if each.has_suffix(real.name)]
    if (
        is_among_labels
        or (real.is_file() and any(each.recognises(real) for each in formats))
        or is_names_file(real.name)
        or STORE_FOLDER in real.parts
        or real.suffix.lower() in _OTHERS_SUFFIXES
        or any(each and real == real_path(Path(each)) for each in inputs)
    ):
        raise InputError(
            f"{path} is, or would be taken for, one of a dataset's own files. Put the report somewhere else."
        )


def pieces(report: Report, file_format: str, progress: Progress, table: str | None = None) -> Iterator[str]:
    """Every format but PDF, which needs Qt."""
    if file_format == "html":
        return html_pieces(described(report), progress)
    if file_format == "csv":
        return csv_pieces(report, table)
    return json_pieces(report) if file_format == "json" else text_pieces(described(report, pictures=False))


def encoded(piece: str) -> bytes:
    return piece.encode("utf-8", "backslashreplace")  # A file's name may hold bytes that are no text.


def write_report(
    report: Report, file_format: str, path: Path, progress: Progress, table: str | None = None
) -> None:
    content = io.BytesIO()
    for number, piece in enumerate(pieces(report, file_format, progress, table)):
        if not number % 100:
            progress("Writing the report")
        content.write(encoded(piece))
    write_output(path, content.getvalue())
