"""The options that the window and the commands share."""

import argparse
import codecs
import math
from collections.abc import Callable
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import TypeVar

from hbb2obb_gui.cli.terminal import add_option, warn
from hbb2obb_gui.dataset.dataset import Dataset
from hbb2obb_gui.dataset.labels.yolo import Units
from hbb2obb_gui.detector import parse_class_map
from hbb2obb_gui.detector.settings import RUNTIMES, DetectorSettings, parse_model_kwargs
from hbb2obb_gui.review.opening import Request, open_session
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.review.stored_looks import DOWNLOAD

_T = TypeVar("_T")
_Number = TypeVar("_Number", int, float)


def add_dataset_options(parser: argparse.ArgumentParser, *, optional: bool = False) -> None:
    """DATA, and how to read it."""
    parser.add_argument(
        "data",
        metavar="DATA",
        type=Path,
        nargs="?" if optional else None,
        help="a dataset's folder, its data.yaml or COCO file, its images folder or one image",
    )
    group = parser.add_argument_group("dataset")
    add_option(
        group,
        "--hbb_dir",
        "-hd",
        type=Path,
        metavar="DIR",
        help="the folder of the hand-drawn labels, or a COCO file",
    )
    add_option(group, "--map_path", "-mp", type=Path, metavar="FILE", help="the file of class names")
    add_option(
        group, "--units", type=Units, choices=list(Units), help="the labels' units, in place of the guess"
    )
    add_encoding_option(group)
    add_option(
        group, "--annotator", type=_name, metavar="NAME", help="who decides (remembered; default: your login)"
    )


def add_encoding_option(parser: argparse._ActionsContainer) -> None:
    text = "the encoding of text files that aren't UTF-8, in place of the guess"
    add_option(parser, "--encoding", type=_codec, metavar="NAME", help=text)


def add_detector_options(parser: argparse.ArgumentParser, *, predictions: bool = True) -> None:
    group = parser.add_argument_group("detector (the dataset remembers these)")
    option = partial(add_option, group)
    option(
        "--model",
        "-m",
        help="weights: a file, a link, a Hugging Face file or a name, or none "
        "(default: geotrax, which only detect downloads unasked)",
    )
    if predictions:
        option("--predictions", type=Path, metavar="DIR", help="ready-made detections, in place of a model")
        option(
            "--appearance",
            action=argparse.BooleanOptionalAction,
            help=f"judge boxes by their pixels too ({DOWNLOAD})",
        )
        option(
            "--ignore_classes",
            type=lambda text: tuple(filter(None, map(str.strip, text.split(",")))),
            metavar="A,B",
            help="boxes of these classes mark regions in which no extra is offered ('': none)",
        )
    option(
        "--imgsz", type=number_within(int, 32), metavar="N", help="the size that the model sees, in pixels"
    )
    option(
        "--conf",
        type=number_within(float, 0, 1),
        metavar="F",
        help="the confidence threshold (default: 0.25)",
    )
    option("--iou", type=number_within(float, 0, 1), metavar="F", help="the detector's NMS threshold")
    option(
        "--merge_iou", type=number_within(float, 0, 1), metavar="F", help="the IoU of a match (default: 0.5)"
    )
    option(
        "--classes",
        type=number_within(int, 0),
        nargs="+",
        metavar="ID",
        help="the detector's classes to keep",
    )
    option(
        "--class_map",
        "-cm",
        type=_explaining(parse_class_map),
        metavar="MAP",
        help="detector ids to dataset ids, as 2=0,5=1 (default, or '': by name)",
    )
    option("--max_det", type=number_within(int, 1), metavar="N", help="the most detections in one image")
    option("--device", help="cpu, mps or a CUDA index (default: a GPU where there is one)")
    option(
        "--model_kwargs",
        "-k",
        type=_explaining(parse_model_kwargs),
        metavar="ARGS",
        help="more Ultralytics arguments, as key=value,key=value",
    )
    option("--models_dir", type=_absolute, metavar="DIR", help="where weights are looked for and downloaded")
    option("--trust_model", action="store_const", const=True, help="let the checkpoint run its own code")
    option("--runtime", choices=RUNTIMES, help="what runs the model (default: auto)")
    option(
        "--fast", action=argparse.BooleanOptionalAction, help="INT8 on the CPU, calibrated on this dataset"
    )
    option(
        "--tile",
        type=number_within(int, 0),
        metavar="N",
        help="detect on tiles of N pixels; 0 turns them off",
    )
    option(
        "--tile_overlap",
        type=number_within(float, 0, 0.9),
        metavar="F",
        help="the tiles' overlap (default: 0.2)",
    )


def add_saving_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("saving")
    add_option(
        group,
        "--precision",
        "-p",
        type=number_within(int, 0, 17),
        metavar="N",
        help="decimals in new label files",
    )
    add_option(group, "--normalize", "-n", action="store_true", help="write new label files normalised")
    add_option(
        group, "--write_scores", action="store_true", help="give each box of a saved file its confidence"
    )


def request_from(args: argparse.Namespace) -> Request:
    given = {name: value for name, value in vars(args).items() if value is not None}
    detector = {each.name: given[each.name] for each in fields(DetectorSettings) if each.name in given}
    detector.pop("conf", None)  # --conf is the review's threshold. The detector runs at a lower one.
    if "classes" in detector:
        detector["classes"] = tuple(detector["classes"])
    if detector.get("tile") == 0:
        detector["tile"] = None
    return Request(
        **{each.name: given[each.name] for each in fields(Request) if each.name in given}, detector=detector
    )


def dataset_request(args: argparse.Namespace) -> Request:
    """For a command whose `--model` or `--class_map` means something else than the window's."""
    return Request(
        args.data, args.hbb_dir, args.map_path, args.units, annotator=args.annotator, encoding=args.encoding
    )


def session_from(request: Request, purpose: str) -> Session:
    """Use it in a `with` statement. `purpose` names the restore point that the command may make."""
    session = open_session(request, warn, purpose)
    warn_of_notices(session.dataset)
    return session


def number_within(kind: type[_Number], low: float, high: float = math.inf) -> Callable[[str], _Number]:
    """An argparse type for a number within limits."""

    def parse(text: str) -> _Number:
        try:
            if low <= (value := kind(text)) <= high and math.isfinite(value):
                return value
        except (ValueError, OverflowError):
            pass
        span = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise argparse.ArgumentTypeError(f"{text!r} is not a {'whole ' * (kind is int)}number {span}")

    return parse


def warn_of_notices(dataset: Dataset) -> None:
    for notice in dataset.notices:
        warn(notice)


def _explaining(parse: Callable[[str], _T]) -> Callable[[str], _T]:
    """An argparse type that keeps a ValueError's message, which argparse would replace with its own."""

    def checked(text: str) -> _T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from error

    return checked


def _codec(text: str) -> str:
    try:
        "0".encode(text)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(
            f"{text!r} is no encoding; try gbk, cp1252, cp1251 or shift_jis"
        ) from None
    return codecs.lookup(text).name


def _name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a name can't be empty")
    return text.strip()


def _absolute(text: str) -> str:
    return str(Path(text).absolute())
