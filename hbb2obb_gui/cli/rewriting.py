"""What `restore` and `remap` share."""

import argparse
import contextlib
from collections.abc import Iterator

from hbb2obb_gui.cli.options import dataset_from, dataset_request, session_from
from hbb2obb_gui.cli.terminal import warn
from hbb2obb_gui.paths import APP_NAME
from hbb2obb_gui.review.opening import storeless_session
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.rewrite.preparation import RECOVERY
from hbb2obb_gui.store import location
from hbb2obb_gui.words import command_line


@contextlib.contextmanager
def session_for(args: argparse.Namespace, *, looking: bool) -> Iterator[Session]:
    """A command that is only `looking` makes no store where the dataset has none."""
    request = dataset_request(args)
    root = request.dataset().root if looking else None
    if root is None or location.has_store(root):
        with session_from(request, RECOVERY) as session:
            yield session
        return
    with storeless_session(dataset_from(args), warn) as session:
        yield session


def way_back(args: argparse.Namespace, session: Session) -> str:
    """The command that undoes the batch just made."""
    words = [APP_NAME, "restore", session.dataset.root if session.dataset.start_image else args.data]
    for option, value in (("--hbb_dir", args.hbb_dir), ("--map_path", args.map_path)):
        words += [option, value] if value else []
    words += ["--to", session.store.history.newest_point().number]
    return f"To undo it: {command_line(words)}"
