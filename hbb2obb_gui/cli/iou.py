"""`hbb2obb-review iou`: measure the overlap of two boxes."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import write_output
from hbb2obb_gui.core.options import REQUIRED, Choice, Location, Text, option
from hbb2obb_gui.core.progress import note
from hbb2obb_gui.findings.overlap import fields
from hbb2obb_gui.findings.overlap.measures import Overlap, Pair
from hbb2obb_gui.tasks.report import overlap
from hbb2obb_gui.tasks.report.rendering import text_pieces

WRITERS: dict[str, Callable[[Overlap], str]] = {
    "text": lambda comparison: "".join(text_pieces(overlap.described(comparison, pictures=False))),
    "json": overlap.as_json,
    "csv": overlap.as_csv,
}
FORMATS = (*WRITERS, "pdf")


@dataclass(frozen=True)
class _Options:
    """The numbers stay text here, so that the window's calculator and this command read them alike."""

    pred: str = option(REQUIRED, Text(), "the predicted box: 120,90,320,260", metavar="BOX")
    truth: str = option(REQUIRED, Text(), "the true box", metavar="BOX")
    box_format: str = option(
        "xyxy",
        Choice(dict.fromkeys(fields.BOX_FIELDS, "")),
        "two corners, top left and size, or centre and size",
    )
    image_size: str | None = option(
        None, Text(), "adds the shares of the image that are covered", metavar="WxH"
    )
    threshold: str = option("0.5", Text(), "the least IoU that passes", metavar="T")
    class_name: str = option("", Text(), "recorded in the output", metavar="NAME")
    confidence: str | None = option(None, Text(), "recorded in the output", metavar="C")
    format: str | None = option(
        None, Choice(dict.fromkeys(FORMATS, "")), "what to write", unset="by FILE's suffix, else text"
    )
    out: Path | None = option(None, Location(), "write here instead of printing", metavar="FILE")


def run_iou(options: _Options) -> None:
    comparison = Overlap(_pair_from(options))
    suffix = options.out.suffix[1:].lower() if options.out else ""
    chosen = options.format or (suffix if suffix in FORMATS else "text")
    if options.out is None:
        if chosen == "pdf":
            raise InputError("--format pdf needs a file to write: add --out FILE.")
        sys.stdout.write(WRITERS[chosen](comparison))
        return
    if options.out.is_dir():
        raise InputError(f"--out {options.out} is a folder: name a file.")
    if chosen == "pdf":
        from hbb2obb_gui.ui.pdf import write_pdf

        write_pdf(overlap.described(comparison), options.out)
    else:
        write_output(options.out, WRITERS[chosen](comparison).encode(errors="backslashreplace"))
    note(f"Wrote {options.out}")


def _pair_from(options: _Options) -> Pair:
    return Pair(
        fields.parse_box(fields.split_box(options.pred), options.box_format, "--pred"),
        fields.parse_box(fields.split_box(options.truth), options.box_format, "--truth"),
        None if options.image_size is None else fields.parse_size(options.image_size, "--image_size"),
        fields.parse_fraction(options.threshold, "--threshold"),
        options.class_name,
        None if options.confidence is None else fields.parse_fraction(options.confidence, "--confidence"),
    )
