"""`hbb2obb-review export`: write a dataset as YOLO, COCO or Pascal VOC."""

import argparse

from hbb2obb_gui.cli.exchanging import (
    add_out_option,
    add_selection_options,
    add_voc_option,
    print_written,
    selection_from,
)
from hbb2obb_gui.cli.options import add_dataset_options, add_detector_options, request_from
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.terminal import add_option, warn
from hbb2obb_gui.dataset.exchange.exporting import EXPORT_FORMATS, export_dataset
from hbb2obb_gui.dataset.exchange.staging import check_out
from hbb2obb_gui.tasks.training_data import training_dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_options(parser)
    add_option(parser, "--format", choices=EXPORT_FORMATS, required=True, help="what to write")
    add_out_option(parser)
    add_option(parser, "--by_split", action="store_true", help="COCO: one annotations.json for each split")
    add_voc_option(parser)
    add_selection_options(parser)
    add_detector_options(parser)  # They decide which images are done.


def run(args: argparse.Namespace) -> int:
    for option, kind in (("by_split", "coco"), ("voc_inclusive", "voc"), ("task", "yolo")):
        if getattr(args, option) and args.format != kind:
            warn(f"--{option} applies only to --format {kind}.")
    check_out(args.out)  # Before a detector runs.
    with progress_bars() as progress:
        outcome = export_dataset(
            training_dataset(request_from(args), warn, progress, only_done=bool(args.only)),
            args.format,
            args.out,
            selection=selection_from(args),
            by_split=args.by_split,
            voc_inclusive=args.voc_inclusive,
            progress=progress,
        )
    print_written(outcome, args.out)
    return 0
