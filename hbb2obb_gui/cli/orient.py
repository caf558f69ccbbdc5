"""`hbb2obb-review orient`: fit an oriented box to the object in each upright one."""

import argparse
from pathlib import Path

from hbb2obb_gui.cli.options import add_dataset_options, dataset_request
from hbb2obb_gui.cli.progress_bar import progress_bars
from hbb2obb_gui.cli.rewriting import restore_command, whole_dataset
from hbb2obb_gui.cli.terminal import add_option, resumable
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.words import command_line
from hbb2obb_gui.detector.segmenter.model import DEFAULT_SAM_MODEL, SAM_DOWNLOAD
from hbb2obb_gui.tasks.orient.job import orient_dataset
from hbb2obb_gui.tasks.orient.models import SamChoice


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dataset_options(parser)
    group = parser.add_argument_group("orienting")
    add_option(
        group,
        "--out",
        "-o",
        type=Path,
        metavar="DIR",
        help="where to write (default: labels_obb in the dataset)",
    )
    add_option(
        group,
        "--sam_model",
        default=DEFAULT_SAM_MODEL,
        metavar="MODEL",
        help=f"a SAM or SAM 2 repository or folder (default: %(default)s, downloaded once: {SAM_DOWNLOAD})",
    )
    add_option(group, "--device", metavar="D", help="cpu, mps or a CUDA index (default: a GPU if any)")
    add_option(group, "--models_dir", metavar="DIR", help="where the model is looked for")


def run(args: argparse.Namespace) -> int:
    model = SamChoice(args.sam_model, args.models_dir, args.device, may_download=True)
    with resumable(), progress_bars() as progress:
        made = orient_dataset(dataset_request(args), args.out, model, progress)
    print(made.text)
    folder = args.out or made.folder
    review = command_line([APP_NAME, args.data, "--hbb_dir", folder, "--order", "likely"])
    print(f"To review the fits: {review}")
    if made.point:
        data = whole_dataset(args, dataset_request(args).dataset())
        print(f"To undo it: {restore_command(data, made.point, folder)}")
    return 0
