"""What every command needs of argparse and of the terminal."""

import argparse
import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from hbb2obb_gui.core.messages import Message, as_flag


def add_option(parser: argparse._ActionsContainer, name: str, *short: str, **details: Any) -> None:
    """Add `--an_option`, which may be spelled `--an-option` too."""
    parser.add_argument(*dict.fromkeys([name, name.replace("_", "-"), *short]), **details)


def warn(message: object) -> None:
    print(f"warning: {worded(message)}", file=sys.stderr)


def note(message: object) -> None:
    print(worded(message), file=sys.stderr)


def worded(message: object) -> str:
    return message.worded(as_flag) if isinstance(message, Message) else str(message)


@contextlib.contextmanager
def resumable(hint: str = "Run the same command again to go on from here.") -> Iterator[None]:
    """Say, on Ctrl+C, that the work so far isn't lost."""
    try:
        yield
    except KeyboardInterrupt:
        note(hint)
        raise
