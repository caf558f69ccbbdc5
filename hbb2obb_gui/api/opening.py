"""Open a review with the command line's options, read by the command line's own parser."""

import argparse
import logging
import os
from collections.abc import Iterator, Mapping
from typing import NoReturn

from hbb2obb_gui.api.review import Review
from hbb2obb_gui.cli.options import (
    add_dataset_options,
    add_detector_options,
    add_saving_options,
    request_from,
)
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.review.opening import open_session, prepare_source

_LOG = logging.getLogger("hbb2obb_gui")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(message)


def open_review(data: str | os.PathLike[str], **options: object) -> Review:
    """Use it in a `with` statement. It runs the detector on the images that have no cached detections."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    for add in (add_dataset_options, add_detector_options, add_saving_options):
        add(parser)
    known = vars(parser.parse_args(["."])).keys()
    if unknown := options.keys() - known:
        raise InputError(f"unrecognized arguments: {', '.join(sorted(unknown))}")
    arguments = [each for name, value in options.items() for each in _arguments(name, value)]
    session = open_session(request_from(parser.parse_args([*arguments, "--", os.fspath(data)])), _LOG.warning)
    try:
        progress = Progress(notice=_LOG.info)
        prepare_source(session, progress)
        return Review(session, progress)
    except BaseException:
        session.close()
        raise


def _arguments(name: str, value: object) -> Iterator[str]:
    if value is True:
        yield f"--{name}"
    elif value is False and name in ("fast", "appearance"):  # They are remembered, so they have opposites.
        yield f"--no-{name}"
    elif isinstance(value, Mapping):
        yield f"--{name}={','.join(f'{key}={each}' for key, each in value.items())}"
    elif name == "ignore_classes" and isinstance(value, list | tuple | set):
        yield f"--{name}={','.join(map(str, value))}"
    elif isinstance(value, list | tuple | set | range):
        yield from (f"--{name}", *map(str, value))
    elif value is not None and value is not False:
        yield f"--{name}={value}"
