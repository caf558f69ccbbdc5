"""What the commands share: opening a dataset, and writing to the terminal."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from hbb2obb_gui.cli.flags import Flags
from hbb2obb_gui.core.messages import with_flags
from hbb2obb_gui.core.options import Spec, Switch
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.progress import note, progress_bars
from hbb2obb_gui.core.words import command_line
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.detector.settings import DETECTOR
from hbb2obb_gui.review.opening import (
    DATASET,
    Request,
    begin_review,
    make_request,
    prepare_source,
    request_options,
)
from hbb2obb_gui.review.review import Review

DatasetRequest = Annotated[Request, Flags(request_options(DATASET), make_request)]
DetectorRequest = Annotated[Request, Flags(request_options(DATASET, DETECTOR), make_request)]
DRY_RUN = Spec(False, Switch(), "say what would change, and change nothing")


def warn(message: str) -> None:
    note(f"warning: {with_flags(message)}")


@contextlib.contextmanager
def resumable(hint: str = "Run the same command again to go on from here.") -> Iterator[None]:
    """Say, on Ctrl+C, that the work so far isn't lost."""
    try:
        yield
    except KeyboardInterrupt:
        note(hint)
        raise


def review_from(request: Request, purpose: str) -> Review:
    """Use it in a `with` statement. `purpose` names the restore point that the command may make."""
    review = begin_review(request, warn, purpose)
    for notice in review.dataset.notices:
        warn(notice)
    return review


def undo_hint(request: Request, dataset: Dataset, point: int) -> str:
    """The command line that goes back to the restore point."""
    data = dataset.root if dataset.start_image else request.data  # Given one image, it restores only that.
    words: list[str | Path | int] = [APP_NAME, "restore", data]
    for flag, path in (("--hbb_dir", request.hbb_dir), ("--map_path", request.map_path)):
        if path:
            words += [flag, path]
    return f"To undo it: {command_line([*words, '--to', point])}"


def prepare_detections(review: Review) -> None:
    """Load the model or the predictions. A model goes on reporting its steps here for as long as it runs."""
    with progress_bars() as progress:
        prepare_source(review, progress)
