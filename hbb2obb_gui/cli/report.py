"""`report`: count and list a dataset's findings."""

import argparse
import sys
from pathlib import Path

from hbb2obb_gui.cli.detecting import prepare_source
from hbb2obb_gui.cli.options import (
    add_dataset_options,
    add_detector_options,
    number,
    request_from,
    session_from,
)
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.terminal import add_option, warn
from hbb2obb_gui.review.report.as_json import json_pieces
from hbb2obb_gui.review.report.gathering import gather


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option(parser, "--format", choices=["json"])
    add_option(parser, "--out", type=Path, metavar="FILE")
    add_option(parser, "--fail_over", type=number(int, 0), metavar="N")
    add_dataset_options(parser)
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    with session_from(request_from(args), "report") as session:
        prepare_source(session)
        with progress_bars() as progress:
            report = gather(session, progress, detect=True)
    for warning in (*report.problems, *report.warnings):
        warn(warning)
    if args.out:
        args.out.write_text("".join(json_pieces(report)))
    else:
        sys.stdout.writelines(json_pieces(report))
    return int(args.fail_over is not None and report.progress["undecided"] > args.fail_over)
