"""`hbb2obb-review restore`: put labels, names file and decisions back as they were."""

import argparse
import sys
from pathlib import Path

from hbb2obb_gui.cli.options import add_dataset_options, number_within
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.rewriting import session_for, undo_hint
from hbb2obb_gui.cli.terminal import add_option, note, warn
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.words import counted, minute
from hbb2obb_gui.dataset.folders import same_file
from hbb2obb_gui.dataset.image_index import Ambiguous, ImageIndex
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.tasks.rewrite.preparation import refuse_beside_other_windows
from hbb2obb_gui.tasks.rewrite.restore import (
    RestorePlan,
    apply_restore,
    plan_restore,
    point_numbered,
    refuse_damaged,
)

LISTED_FILES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_options(parser)
    parser.add_argument(
        "images", metavar="IMAGE", nargs="*", help="restore only these: a path, a file name or a stem"
    )
    add_option(parser, "--list", action="store_true", help="list the restore points")
    add_option(
        parser,
        "--to",
        type=number_within(int, 0),
        default=0,
        metavar="N",
        help="the point (default: the originals)",
    )
    add_option(parser, "--dry_run", action="store_true", help="say what would be undone, and change nothing")
    add_option(parser, "--yes", "-y", action="store_true", help="don't ask")


def run(args: argparse.Namespace) -> int:
    with session_for(args, read_only=args.list or args.dry_run) as session:
        images = _images(args, session)
        if args.list:
            _list_points(session, images)
            return 0
        point = point_numbered(session, args.to)
        with progress_bars() as progress:
            plan = plan_restore(session, point, images, progress, dry_run=args.dry_run)
        _show(plan, LISTED_FILES if not args.dry_run else len(plan.changes_by_file))
        if args.dry_run or not plan:
            return 0
        if plan.changes_classes:
            refuse_beside_other_windows(session)
        if not (args.yes or _agrees()):
            note("Nothing was restored.")
            return 1
        with progress_bars() as progress:
            apply_restore(session, plan, progress)
        done = "Only a part went back: see the warnings." if plan.left or plan.lost else "Restored."
        print(f"{done} {undo_hint(args, session)}")
    return 0


def _images(args: argparse.Namespace, session: Session) -> list[str]:
    dataset = session.dataset
    if not args.images:
        return [dataset.start_image] if dataset.start_image else []
    known = [*dataset.iter_images(), *session.store.journal.images()]  # An image may have gone since.
    index = ImageIndex(dataset.root, known)
    return [_image(text, index, dataset.root, args.data) for text in args.images]


def _image(text: str, index: ImageIndex, root: Path, data: Path) -> str:
    """`text` is a path from the working folder or from `data`, or else the end of a path."""
    for folder in (Path(), data):
        if image := index.at(folder / text):
            return image
    try:
        match = index.find(text)
    except Ambiguous as error:
        raise InputError(f"{error}. Give its path from the dataset's folder.") from None
    # A file that exists, yet isn't one of the dataset's, must not be taken for its namesake.
    path = Path(text)
    is_a_file = path.parent != Path() and path.is_file()
    if not match or (is_a_file and not same_file(path, root / match.image)):
        raise InputError(f"The dataset has no image {text}. Give an image's path, file name or stem.")
    return match.image


def _list_points(session: Session, images: list[str]) -> None:
    chosen = set(map(session.documents.file_of, images))
    written = session.store.history.files_by_point()
    refuse_damaged(session.store)
    if not written:
        print("The store has no restore points.")
        return
    print(f"{'Point':>5}  {'Made':16}  {'Files':>7}  Goes back to before")
    print(f"{0:5}  {'':16}  {'':7}  everything (the originals)")
    for point, files in written.items():
        if not chosen or (files := files & chosen):
            print(f"{point.number:5}  {minute(point.time)}  {len(files):7,}  {point.description}")


def _show(plan: RestorePlan, most_files: int) -> None:
    print(plan.summary)
    removed = {rewrite.file for rewrite in plan.rewrites if rewrite.after is None}
    for file, changes in list(plan.changes_by_file.items())[:most_files]:
        print(f"  {file}: {'to be removed' if file in removed else counted(changes, 'change')}")
    if (more := len(plan.changes_by_file) - most_files) > 0:
        print(f"  and {counted(more, 'more file')}, which --dry_run lists")
    sys.stdout.flush()
    for warning in plan.warnings:
        warn(warning)


def _agrees() -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        raise InputError("Nothing was restored, as there is no terminal to ask on. Add --yes to go ahead.")
    print("Restore? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
