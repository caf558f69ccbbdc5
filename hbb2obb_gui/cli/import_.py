"""`hbb2obb-review import`: make a dataset from another tool's annotations."""

import argparse
from pathlib import Path

from hbb2obb_gui.cli.exchanging import (
    add_out_option,
    add_selection_options,
    add_voc_option,
    print_written,
    selection_from,
)
from hbb2obb_gui.cli.options import add_encoding_option
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.terminal import add_option
from hbb2obb_gui.dataset.exchange.importing import import_dataset
from hbb2obb_gui.dataset.exchange.recognise import FORMAT_NAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SRC", help="a file or folder of annotations")
    add_out_option(parser)
    add_option(parser, "--images", type=Path, metavar="DIR", help="where the images are, if not near SRC")
    add_option(parser, "--format", choices=FORMAT_NAMES, help="which to read, where SRC holds several")
    add_voc_option(parser)
    add_encoding_option(parser)
    add_selection_options(parser, reviewed=False)


def run(args: argparse.Namespace) -> int:
    with progress_bars() as progress:
        outcome = import_dataset(
            args.source,
            args.out,
            kind=args.format,
            images=args.images,
            selection=selection_from(args),
            voc_inclusive=args.voc_inclusive,
            encoding=args.encoding,
            progress=progress,
        )
    print_written(outcome, args.out)
    return 0
