"""Pick the command, and turn its errors into a message and an exit status."""

import argparse
import io
import keyword
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from hbb2obb_gui.core.crash_log import explained
from hbb2obb_gui.core.errors import Cancelled, InputError
from hbb2obb_gui.core.garbage import built_to_last
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.preferences import Preferences

# Each has a module with `add_arguments(parser)` and `run(args) -> int`, imported only when it is used.
SUBCOMMANDS = {
    "detect": "run the detector over a dataset, with no display",
    "report": "count and list a dataset's findings",
    "restore": "put labels back as they were",
    "remap": "renumber a dataset's classes",
    "merge": "join datasets whose class lists differ",
    "iou": "measure the overlap of two boxes",
    "export": "write a dataset as YOLO, COCO or Pascal VOC",
    "import": "make a YOLO dataset from another tool's labels",
    "learn": "train a detector on the labels under review",
    "orient": "make oriented boxes from upright ones",
    "split": "make one folder of work for each annotator",
    "collect": "take the annotators' labels and decisions back",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A file name must not break a narrow terminal encoding.
            stream.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(arguments)
    except (KeyboardInterrupt, Cancelled):
        return _fail("stopped.", 1)
    except BrokenPipeError:  # As in `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        return _fail(explained(error), 2 if isinstance(error, InputError) else 1)


def _dispatch(arguments: list[str]) -> int:
    if arguments and arguments[0] in SUBCOMMANDS:
        name = arguments.pop(0)
        module_name = f"{name}_" if keyword.iskeyword(name) else name
        parser = argparse.ArgumentParser(
            f"{APP_NAME} {name}", description=SUBCOMMANDS[name], allow_abbrev=False
        )
    else:
        module_name = "window"
        listing = "\n".join(f"  {name:9}{summary}" for name, summary in SUBCOMMANDS.items())
        parser = argparse.ArgumentParser(
            APP_NAME,
            usage=f"{APP_NAME} [DATA] [options]\n       {APP_NAME} COMMAND ...",
            description="Check hand-drawn boxes against a detector, from the keyboard.",
            epilog=f"commands (each has its own --help):\n{listing}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
    with built_to_last():
        module = import_module(f"hbb2obb_gui.cli.{module_name}")
    module.add_arguments(parser)
    args = parser.parse_intermixed_args(arguments)
    if annotator := getattr(args, "annotator", None):
        Preferences().set(annotator=annotator)
    return int(module.run(args))


def _fail(message: str, status: int) -> int:
    print(f"{APP_NAME}: {message}", file=sys.stderr)
    return status
