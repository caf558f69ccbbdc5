"""What the commands that rewrite a dataset's own files share: `restore`, `remap` and `collect`."""

import argparse
from contextlib import AbstractContextManager
from pathlib import Path

from hbb2obb_gui.cli.options import dataset_request, session_from, warn_of_notices
from hbb2obb_gui.cli.terminal import warn
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.words import command_line
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.review.opening import storeless_session
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store import location
from hbb2obb_gui.tasks.rewrite.preparation import RECOVERY


def session_for(args: argparse.Namespace, *, read_only: bool) -> AbstractContextManager[Session]:
    """With `read_only`, no store is made where the dataset has none."""
    request = dataset_request(args)
    if read_only and not location.has_store((dataset := request.dataset()).root):
        warn_of_notices(dataset)
        return storeless_session(dataset, warn)
    return session_from(request, RECOVERY)


def undo_hint(args: argparse.Namespace, session: Session) -> str:
    """The command that undoes the batch just made."""
    data, point = whole_dataset(args, session.dataset), session.store.history.newest_point().number
    return f"To undo it: {restore_command(data, point, args.hbb_dir, args.map_path)}"


def whole_dataset(args: argparse.Namespace, dataset: Dataset) -> Path:
    """DATA as it was given, unless that is one image: `restore` would take back only that one."""
    return dataset.root if dataset.start_image else Path(args.data)


def restore_command(data: Path, point: int, hbb_dir: Path | None, map_path: Path | None = None) -> str:
    """The command line that goes back to the point."""
    options = (("--hbb_dir", hbb_dir), ("--map_path", map_path))
    given = (word for option in options if option[1] for word in option)
    return command_line([APP_NAME, "restore", data, *given, "--to", point])
