"""`hbb2obb-review merge`: join datasets whose class lists differ."""

import argparse
from pathlib import Path

from hbb2obb_gui.cli.exchanging import add_out_option, add_selection_options, print_written, selection_from
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.terminal import add_option, warn
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.exchange.merging import folders_of, parse_renames, plan_merge
from hbb2obb_gui.dataset.exchange.staging import check_out
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.training_data import training_dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", type=Path, metavar="DATA", help="two or more datasets")
    add_out_option(parser)
    for name, short, metavar, purpose in (
        ("--rename", (), "OLD=NEW", "rename a class in every dataset, to join it with another"),
        ("--hbb_dir", ("-hd",), "DATA=DIR", "one dataset's folder of labels"),
        ("--map_path", ("-mp",), "DATA=FILE", "one dataset's file of class names"),
    ):
        add_option(
            parser, name, *short, action="append", default=[], metavar=metavar, help=f"{purpose} (repeatable)"
        )
    add_option(parser, "--prefix", action="store_true", help="start each image's name with its dataset's")
    add_option(
        parser, "--keep_order", action="store_true", help="keep the first dataset's ids; new classes follow"
    )
    add_option(
        parser, "--dry_run", action="store_true", help="check and print the mapping, and write nothing"
    )
    add_selection_options(parser)


def run(args: argparse.Namespace) -> int:
    if len(args.sources) < 2:
        raise InputError("Name two or more datasets. To convert one, run `hbb2obb-review export`.")
    renames = parse_renames(args.rename)
    folders = _by_source(args.hbb_dir, args.sources, "--hbb_dir")
    names = _by_source(args.map_path, args.sources, "--map_path")
    requests = [Request(data, folders.get(data), names.get(data)) for data in args.sources]
    with progress_bars() as progress:
        datasets = [training_dataset(each, warn, progress, only_done=bool(args.only)) for each in requests]
        check_out(args.out, folders_of(datasets))
        plan = plan_merge(datasets, renames, args.prefix, progress, args.keep_order, selection_from(args))
        if not args.dry_run:
            plan.write(args.out, progress)
    print_written(plan.outcome, args.out, args.dry_run)
    return 0


def _by_source(entries: list[str], sources: list[Path], option: str) -> dict[Path, Path]:
    found = {}
    for entry in entries:
        data, _, path = entry.partition("=")
        source = next((each for each in sources if absolute(each) == absolute(Path(data))), None)
        if source is None or not path:
            raise InputError(
                f"{option} {entry} must start with one of the datasets: {option} {sources[0]}=PATH."
            )
        found[source] = Path(path)
    return found
