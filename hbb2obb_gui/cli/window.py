"""With no command: open the window."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from hbb2obb_gui.cli.flags import Flags
from hbb2obb_gui.cli.main import without_garbage_collection
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.options import Choice, Location, Switch, option, options_of
from hbb2obb_gui.dataset.dataset import TakesLong
from hbb2obb_gui.dataset.discovery.locating import locate
from hbb2obb_gui.dataset.folders import Folders
from hbb2obb_gui.review.opening import Request, make_request, request_options
from hbb2obb_gui.ui.platform import prepare_qt

if TYPE_CHECKING:
    from hbb2obb_gui.ui.shell.opener import NeedsImport, Opened

# With no DATA, the options are kept for the dataset that is opened first.
_REQUEST = Flags(request_options(without=("data",)), partial(make_request, data=Path()))


@dataclass(frozen=True)
class _Options:
    data: Path | None = option(
        None, Location(), options_of(Request)["data"].help, metavar="DATA", positional=True
    )
    demo: bool = option(False, Switch(), "open a scratch copy of the demo dataset")
    order: str = option(
        "name", Choice({"name": "", "likely": ""}), "go image by image, or to the likeliest errors first"
    )


def run_window(options: _Options, request: Annotated[Request, _REQUEST]) -> int:
    if options.demo and options.data:
        raise InputError("--demo brings its own dataset. Leave out either it or DATA.")
    if options.data and not options.data.exists():
        locate(options.data, Folders())  # A mistyped path is told before a missing display.
    with without_garbage_collection():
        prepare_qt(headless=False)
        # This starts decoding the first image, so it goes before the long import.
        page = first_page(options, request)
        from hbb2obb_gui.ui import app
    return app.run_window(*page)


def first_page(
    options: _Options, request: Request
) -> "tuple[Request, Opened | NeedsImport | Path | None, bool]":
    """The options, the dataset or its path if one is named, and whether the likeliest errors come first."""
    from hbb2obb_gui.ui.shell.opener import open_or_recognise

    likely = options.order == "likely"
    if options.demo:
        from hbb2obb_gui.tasks.demo import demo_request

        request = demo_request(request)
    elif options.data:
        request = replace(request, data=options.data)
    else:
        return request, None, likely
    try:
        return request, open_or_recognise(replace(request, only_if_quick=True), options.demo), likely
    except TakesLong:
        return request, request.data, likely
