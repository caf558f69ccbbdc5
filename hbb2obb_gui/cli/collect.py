"""`hbb2obb-review collect`: take the annotators' labels and decisions back."""

import argparse
from dataclasses import replace
from pathlib import Path

from hbb2obb_gui.cli.exchanging import print_outcome
from hbb2obb_gui.cli.options import add_dataset_options
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.restore import LISTED_FILES
from hbb2obb_gui.cli.rewriting import session_for, undo_hint
from hbb2obb_gui.cli.terminal import add_option
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.tasks.report.sections import shown
from hbb2obb_gui.tasks.rewrite.preparation import save_everything
from hbb2obb_gui.tasks.team.collect import apply_collect, plan_collect
from hbb2obb_gui.tasks.team.package import packages_in


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_options(parser)
    parser.add_argument(
        "packages",
        nargs="+",
        type=Path,
        metavar="PACKAGE",
        help="an annotator's folder, or the one that holds them",
    )
    add_option(parser, "--dry_run", action="store_true", help="say what would change, and change nothing")


def run(args: argparse.Namespace) -> int:
    with session_for(args, read_only=args.dry_run) as session:
        if not args.dry_run:
            save_everything(session)
        with progress_bars() as progress:
            plan = plan_collect(
                session, [each for folder in args.packages for each in packages_in(folder)], progress
            )
        lines = plan.lines if args.dry_run else plan.lines[:LISTED_FILES]
        if more := len(plan.lines) - len(lines):
            lines.append(f"and {counted(more, 'more image')}, which --dry_run lists")
        print(*map(shown, lines), sep="\n", end="\n" * bool(lines))
        if not plan:
            print_outcome(replace(plan.outcome, table=[]), "There is nothing new to collect.")
            return 0
        print_outcome(
            plan.outcome, f"{'Would collect' if args.dry_run else 'Collecting'} {plan.outcome.summary}."
        )
        if not args.dry_run:
            with progress_bars() as progress:
                apply_collect(session, plan, progress)
            print(f"Collected. {undo_hint(args, session)}")
    return 0
