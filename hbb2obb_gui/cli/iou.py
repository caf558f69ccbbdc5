"""`hbb2obb-review iou`: measure the overlap of two boxes."""

import argparse
import re
import sys
from pathlib import Path

from hbb2obb_gui.cli.terminal import add_option, note
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.files import write_atomically
from hbb2obb_gui.findings.overlap import fields, output
from hbb2obb_gui.findings.overlap.measures import Overlap, Pair

WRITERS = {"text": output.as_text, "json": output.as_json, "csv": output.as_csv}
FORMATS = (*WRITERS, "pdf")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    # Before Python 3.14, argparse takes `-5,0,10,10` for an unknown option.
    parser._negative_number_matcher = re.compile(r"-(\.?\d|inf|nan)", re.IGNORECASE)
    add_option(parser, "--pred", required=True, metavar="BOX", help="the predicted box: 120,90,320,260")
    add_option(parser, "--truth", required=True, metavar="BOX", help="the true box")
    add_option(
        parser,
        "--box_format",
        choices=fields.BOX_FIELDS,
        default="xyxy",
        help="two corners (the default), top left and size, or centre and size",
    )
    add_option(parser, "--image_size", metavar="WxH", help="adds the shares of the image that are covered")
    add_option(parser, "--threshold", default="0.5", metavar="T", help="the least IoU that passes (0.5)")
    add_option(parser, "--class_name", default="", metavar="NAME", help="recorded in the output")
    add_option(parser, "--confidence", metavar="C", help="recorded in the output")
    add_option(parser, "--format", choices=FORMATS, help="by default FILE's suffix, else text")
    add_option(parser, "--out", type=Path, metavar="FILE", help="write here instead of printing")


def run(args: argparse.Namespace) -> int:
    comparison = Overlap(_pair_from(args))
    suffix = args.out.suffix[1:].lower() if args.out else ""
    chosen = args.format or (suffix if suffix in FORMATS else "text")
    if args.out is None:
        if chosen == "pdf":
            raise InputError("--format pdf needs a file to write: add --out FILE.")
        sys.stdout.write(WRITERS[chosen](comparison))
        return 0
    if args.out.is_dir():
        raise InputError(f"--out {args.out} is a folder: name a file.")
    if chosen == "pdf":
        from hbb2obb_gui.ui.pdf.overlap import write_overlap_pdf

        write_overlap_pdf(args.out, comparison)
    else:
        write_atomically(args.out, WRITERS[chosen](comparison).encode(errors="backslashreplace"))
    note(f"Wrote {args.out}")
    return 0


def _pair_from(args: argparse.Namespace) -> Pair:
    return Pair(
        fields.parse_box(fields.split_box(args.pred), args.box_format, "--pred"),
        fields.parse_box(fields.split_box(args.truth), args.box_format, "--truth"),
        None if args.image_size is None else fields.parse_size(args.image_size, "--image_size"),
        fields.parse_fraction(args.threshold, "--threshold"),
        args.class_name,
        None if args.confidence is None else fields.parse_fraction(args.confidence, "--confidence"),
    )
