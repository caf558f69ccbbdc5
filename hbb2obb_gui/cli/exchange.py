"""The commands that write a new folder: `export`, `import`, `merge` and `split`."""

from dataclasses import dataclass
from pathlib import Path

from hbb2obb_gui.cli.common import DRY_RUN, DetectorRequest, prepare_detections, review_from, warn
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.options import REQUIRED, Location, Several, Text, declared, option
from hbb2obb_gui.core.paths import APP_NAME
from hbb2obb_gui.core.progress import progress_bars
from hbb2obb_gui.core.words import command_line
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.exchange.exporting import export_dataset, folders_of
from hbb2obb_gui.tasks.exchange.importing import import_dataset
from hbb2obb_gui.tasks.exchange.merging import parse_renames, plan_merge
from hbb2obb_gui.tasks.exchange.staging import Summary, check_out
from hbb2obb_gui.tasks.options import FOR_ONE_FORMAT, ExportOptions, ImportOptions, MergeOptions, SplitOptions
from hbb2obb_gui.tasks.report.rendering import text_table
from hbb2obb_gui.tasks.rewrite.preparation import RECOVERY, save_everything
from hbb2obb_gui.tasks.team.split import check_names, split_dataset
from hbb2obb_gui.tasks.training_data import training_dataset


def run_export(options: ExportOptions, request: DetectorRequest) -> None:
    """The detector's options decide which images are done."""
    for name, its_format in FOR_ONE_FORMAT.items():
        if getattr(options, name) and options.format != its_format:
            warn(f"--{name} applies only to --format {its_format}.")
    check_out(options.out)  # Before a detector runs.
    with progress_bars() as progress:
        dataset = training_dataset(request, warn, progress, only_done=bool(options.only))
        outcome = export_dataset(dataset, options, progress)
    _print_written(outcome, options.out)


def run_import(options: ImportOptions) -> None:
    with progress_bars() as progress:
        outcome = import_dataset(options, progress)
    _print_written(outcome, options.out)


@dataclass(frozen=True)
class _Merged:
    sources: tuple[Path, ...] = option(
        REQUIRED, Several(Location()), "two or more datasets", metavar="DATA", positional=True
    )
    hbb_dir: tuple[str, ...] = option(
        (), Several(Text()), "one dataset's folder of labels", metavar="DATA=DIR", short="-hd"
    )
    map_path: tuple[str, ...] = option(
        (), Several(Text()), "one dataset's file of class names", metavar="DATA=FILE", short="-mp"
    )
    dry_run: bool = declared(DRY_RUN)


def run_merge(merged: _Merged, options: MergeOptions) -> None:
    if len(merged.sources) < 2:
        raise InputError("Name two or more datasets. To convert one, run `hbb2obb-review export`.")
    renames = parse_renames(options.rename)
    folders = _by_source(merged.hbb_dir, merged.sources, "--hbb_dir")
    names = _by_source(merged.map_path, merged.sources, "--map_path")
    requests = [Request(data, folders.get(data), names.get(data)) for data in merged.sources]
    with progress_bars() as progress:
        datasets = [training_dataset(each, warn, progress, only_done=bool(options.only)) for each in requests]
        check_out(options.out, folders_of(datasets))
        plan = plan_merge(datasets, renames, options, progress)
        if not merged.dry_run:
            plan.write(options.out, progress)
    _print_written(plan.outcome, options.out, "Would write" if merged.dry_run else "Wrote")


def _by_source(entries: tuple[str, ...], sources: tuple[Path, ...], flag: str) -> dict[Path, Path]:
    found = {}
    for entry in entries:
        data, _, path = entry.partition("=")
        source = next((each for each in sources if absolute(each) == absolute(Path(data))), None)
        if source is None or not path:
            raise InputError(f"{flag} {entry} must start with one of the datasets: {flag} {sources[0]}=PATH.")
        found[source] = Path(path)
    return found


def run_split(options: SplitOptions, request: DetectorRequest) -> None:
    check_names(options.among)
    with review_from(request, RECOVERY) as review:
        check_out(options.out, folders_of([review.dataset]))
        save_everything(review)
        prepare_detections(review)
        with progress_bars() as progress:
            outcome = split_dataset(
                review, options.among, options.overlap, options.out, progress, detect=True
            )
    _print_written(outcome, options.out)
    print(f"Each annotator opens their own: {command_line([APP_NAME, options.out / options.among[0]])}")


def _print_written(outcome: Summary, out: Path, verb: str = "Wrote") -> None:
    for warning in outcome.warnings:
        warn(warning)
    if outcome.table:
        print(text_table(outcome.table))
    print(f"{verb} {outcome.summary} to {out}")
