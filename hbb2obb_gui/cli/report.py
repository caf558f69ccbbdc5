"""`report`: count and list a dataset's findings."""

import argparse
import sys
from pathlib import Path

from hbb2obb_gui.cli.options import (
    add_dataset_options,
    add_detector_options,
    number_within,
    request_from,
    session_from,
)
from hbb2obb_gui.cli.progress_bar import prepare_detections, progress_bars
from hbb2obb_gui.cli.terminal import add_option, note, warn
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import SILENT
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.tasks.report import output
from hbb2obb_gui.tasks.report.as_csv import COLUMNS
from hbb2obb_gui.tasks.report.gathering import Report, gather
from hbb2obb_gui.tasks.report.sections import IN_FULL, shown

WARNED_PROBLEMS = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option(parser, "--format", choices=list(output.SUFFIXES), help="default: by --out's suffix, or text")
    add_option(parser, "--out", type=Path, metavar="FILE", help="default: standard output")
    add_option(parser, "--title", default="", metavar="TEXT", help="of the text, HTML and PDF forms")
    add_option(parser, "--table", choices=list(COLUMNS), help="write only this table of the CSV")
    add_option(
        parser,
        "--fail_over",
        type=number_within(int, 0),
        metavar="N",
        help="exit 1 where more than N findings are undecided or flagged",
    )
    add_dataset_options(parser)
    add_detector_options(parser)


def run(args: argparse.Namespace) -> int:
    out = None if args.out == Path("-") else args.out
    form = _form(args, out)
    with session_from(request_from(args), "report") as session:
        if out:
            output.check_target(session, out, form)
        prepare_detections(session)
        with progress_bars() as progress:
            report = gather(session, progress, detect=True, title=args.title)
    _warn_of(report)
    if out:
        _write(report, form, out, args.table)
        note(f"Wrote {out}")
    elif form == "text":  # In the terminal's encoding. The others are UTF-8 wherever they go.
        sys.stdout.writelines(output.pieces(report, form, SILENT))
    else:
        sys.stdout.buffer.writelines(map(output.encoded, output.pieces(report, form, SILENT, args.table)))
    sys.stdout.flush()
    undecided = report.progress["undecided"]
    if args.fail_over is not None and undecided > args.fail_over:
        note(f"{counted(undecided, 'finding is', 'findings are')} undecided, more than {args.fail_over}.")
        return 1
    return 0


def _form(args: argparse.Namespace, out: Path | None) -> str:
    """The form to write. Bad options and a missing Qt are refused here, before the long work."""
    form: str = args.format or (out and output.format_of(out)) or ("csv" if args.table else "text")
    if args.table and form != "csv":
        raise InputError("--table picks a table of the CSV. Give --format csv, or leave it out.")
    if form == "pdf":
        if not out:
            raise InputError("A PDF needs a file. Add --out report.pdf.")
        from hbb2obb_gui.ui.platform import prepare_qt

        prepare_qt(headless=True)
    return form


def _write(report: Report, form: str, out: Path, table: str | None) -> None:
    with progress_bars() as progress:
        if form == "pdf":
            from hbb2obb_gui.ui.pdf.report import write_report_pdf

            write_report_pdf(report, out, progress)
        else:
            output.write_report(report, form, out, progress, table)


def _warn_of(report: Report) -> None:
    for problem in report.problems[:WARNED_PROBLEMS]:
        warn(shown(str(problem)))
    if (more := len(report.problems) - WARNED_PROBLEMS) > 0:
        warn(f"{counted(more, 'more problem')} in the data. {IN_FULL}")
    for warning in report.warnings:
        warn(shown(warning))
