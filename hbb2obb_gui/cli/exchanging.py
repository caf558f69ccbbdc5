"""What the commands that write a folder, or take one in, share."""

import argparse
from pathlib import Path

from hbb2obb_gui.cli.options import number_within
from hbb2obb_gui.cli.terminal import add_option, warn
from hbb2obb_gui.dataset.exchange.collection import Summary
from hbb2obb_gui.dataset.exchange.selection import MOST_VAL, USUAL_VAL, YOLO_TASKS, TrainingSelection
from hbb2obb_gui.tasks.report.text_table import table_lines


def add_out_option(parser: argparse.ArgumentParser) -> None:
    add_option(parser, "--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")


def add_selection_options(parser: argparse.ArgumentParser, *, reviewed: bool = True) -> None:
    group = parser.add_argument_group("what goes to training")
    add_option(
        group,
        "--val",
        type=number_within(float, 0, MOST_VAL),
        metavar="F",
        help=f"the share to hold out where there is no val split (default for YOLO: {USUAL_VAL})",
    )
    add_option(group, "--unlabelled", action="store_true", help="keep unlabelled images, as background")
    if reviewed:
        add_option(group, "--only", choices=["done"], help="take the finished images alone")
    add_option(
        group,
        "--task",
        choices=YOLO_TASKS,
        help="YOLO: write boxes, polygons or keypoints (default: by the labels)",
    )


def selection_from(args: argparse.Namespace) -> TrainingSelection:
    return TrainingSelection(args.val, args.unlabelled, args.task)


def add_voc_option(parser: argparse.ArgumentParser) -> None:
    add_option(
        parser,
        "--voc_inclusive",
        action="store_true",
        help="VOC counts pixels from 1 with both ends included, as in its devkit (default: edges from 0)",
    )


def print_outcome(outcome: Summary, last_line: str) -> None:
    for warning in outcome.warnings:
        warn(warning)
    print(*table_lines(outcome.table), last_line, sep="\n")


def print_written(outcome: Summary, out: Path, dry_run: bool = False) -> None:
    print_outcome(outcome, f"{'Would write' if dry_run else 'Wrote'} {outcome.summary} to {out}")
