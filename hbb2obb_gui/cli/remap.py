"""`hbb2obb-review remap`: renumber a dataset's classes."""

import argparse
import sys

from hbb2obb_gui.cli.options import add_dataset_options
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.rewriting import session_for, undo_hint
from hbb2obb_gui.cli.terminal import add_option, warn
from hbb2obb_gui.tasks.report.text_table import table_lines
from hbb2obb_gui.tasks.rewrite.remap.census import take_census
from hbb2obb_gui.tasks.rewrite.remap.plan import RemapPlan, apply_remap, plan_remap, prepare_remap
from hbb2obb_gui.tasks.rewrite.remap.spec import parse_remap


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_options(parser)
    add_option(
        parser,
        "--class_map",
        "-cm",
        required=True,
        metavar="MAP",
        help="old to new classes, by id or by name, as 2=0,5=1 or truck=bus,bus=bus",
    )
    add_option(
        parser, "--drop_unlisted", action="store_true", help="delete the boxes of classes that MAP leaves out"
    )
    add_option(parser, "--dry_run", action="store_true", help="say what would change, and change nothing")


def run(args: argparse.Namespace) -> int:
    with session_for(args, read_only=args.dry_run) as session:
        given, drop = parse_remap(args.class_map, session.dataset.names.by_id), args.drop_unlisted
        with progress_bars() as progress:
            if args.dry_run:
                plan = plan_remap(session, take_census(session, progress), given, drop_unlisted=drop)
            else:
                plan = prepare_remap(session, given, progress, drop_unlisted=drop)
        _show(plan)
        if args.dry_run:
            print("Nothing was changed (--dry_run).")
        elif plan:
            with progress_bars() as progress:
                apply_remap(session, plan, progress)
            print(f"Remapped. {undo_hint(args, session)}")
    return 0


def _show(plan: RemapPlan) -> None:
    rows = (
        (f"{old} {old_name}", boxes, "(dropped)" if new is None else f"{new} {new_name}")
        for old, old_name, new, new_name, boxes in plan.moves
    )
    print(*table_lines([("Class", "Boxes", "Becomes"), *rows]), plan.summary, sep="\n")
    sys.stdout.flush()
    for warning in plan.warnings if plan else ():
        warn(warning)
