"""`hbb2obb-review split`: make one folder of work for each annotator."""

import argparse

from hbb2obb_gui.cli.exchanging import add_out_option, print_written
from hbb2obb_gui.cli.options import (
    add_dataset_options,
    add_detector_options,
    number_within,
    request_from,
    session_from,
)
from hbb2obb_gui.cli.progress_bar import prepare_detections, progress_bars
from hbb2obb_gui.cli.terminal import add_option
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.words import command_line
from hbb2obb_gui.dataset.exchange.merging import folders_of
from hbb2obb_gui.dataset.exchange.staging import check_out
from hbb2obb_gui.tasks.rewrite.preparation import RECOVERY, save_everything
from hbb2obb_gui.tasks.team.shares import check_names
from hbb2obb_gui.tasks.team.split import split_dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option(parser, "--among", required=True, metavar="A,B", help="the annotators' names")
    add_option(
        parser,
        "--overlap",
        type=number_within(float, 0, 1),
        default=0.0,
        metavar="F",
        help="the share of the images that two people get (default: 0)",
    )
    add_out_option(parser)
    add_dataset_options(parser)
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    check_names(names := [name.strip() for name in args.among.split(",")])
    with session_from(request_from(args), RECOVERY) as session:
        check_out(args.out, folders_of([session.dataset]))
        save_everything(session)
        prepare_detections(session)
        with progress_bars() as progress:
            outcome = split_dataset(session, names, args.overlap, args.out, progress, detect=True)
    print_written(outcome, args.out)
    print(f"Each annotator opens their own: {command_line([APP_NAME, args.out / names[0]])}")
    return 0
