"""With no command: open the window."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hbb2obb_gui import __version__
from hbb2obb_gui.cli.options import (
    add_dataset_options,
    add_detector_options,
    add_saving_options,
    request_from,
)
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.garbage import built_to_last
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.dataset.dataset import TakesLong
from hbb2obb_gui.dataset.discovery.roots import locate
from hbb2obb_gui.dataset.folders import Folders
from hbb2obb_gui.ui.platform import prepare_qt

if TYPE_CHECKING:
    from hbb2obb_gui.review.opening import Request
    from hbb2obb_gui.ui.shell.opener import NeedsImport, Opened


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--version", "-V", action="version", version=f"{APP_NAME} {__version__}")
    parser.add_argument("--demo", action="store_true", help="open a scratch copy of the demo dataset")
    parser.add_argument(
        "--order",
        choices=["name", "likely"],
        default="name",
        help="go image by image (the default), or to the likeliest errors first",
    )
    add_dataset_options(parser, optional=True)
    add_detector_options(parser)
    add_saving_options(parser)


def run(args: argparse.Namespace) -> int:
    data: Path | None = args.data
    if args.demo and data:
        raise InputError("--demo brings its own dataset. Leave out either it or DATA.")
    if data and not data.exists():
        locate(data, Folders())  # A mistyped path is told before a missing display.
    with built_to_last():
        prepare_qt(headless=False)
        page = first_page(args)  # Starts decoding the first image, so it goes before the long import.
        from hbb2obb_gui.ui.app import run_window
    return run_window(*page)


def first_page(args: argparse.Namespace) -> "tuple[Request, Opened | NeedsImport | Path | None, bool]":
    """The options, the dataset or its path if one is named, and whether the likeliest errors come first."""
    from hbb2obb_gui.ui.shell.opener import open_or_recognise

    has_data, args.data = args.demo or args.data, args.data or Path()
    request = request_from(args)
    if args.demo:
        from hbb2obb_gui.tasks.demo.scratch import demo_request

        request = demo_request(request)
    try:
        first = open_or_recognise(replace(request, only_if_quick=True), args.demo) if has_data else None
    except TakesLong:
        return request, request.data, args.order == "likely"
    return request, first, args.order == "likely"
