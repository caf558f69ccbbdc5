"""The dialogs that import, export and merge datasets, and that split one among annotators and collect it."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QWidget

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.options import REQUIRED, Location, Spec, options_of
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.formats.registry import export_formats, import_formats
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES
from hbb2obb_gui.dataset.video import is_video
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.review.review import Review
from hbb2obb_gui.tasks.exchange.exporting import export_dataset
from hbb2obb_gui.tasks.exchange.importing import import_dataset
from hbb2obb_gui.tasks.exchange.merging import parse_renames, plan_merge
from hbb2obb_gui.tasks.exchange.staging import Summary
from hbb2obb_gui.tasks.exchange.writing import NewDataset
from hbb2obb_gui.tasks.options import (
    FOR_ONE_FORMAT,
    SOURCE_SUFFIXES,
    ExportOptions,
    ImportOptions,
    MergeOptions,
    SplitOptions,
)
from hbb2obb_gui.tasks.team.collect import CollectPlan, apply_collect, plan_collect
from hbb2obb_gui.tasks.team.package import packages_in
from hbb2obb_gui.tasks.team.split import split_dataset
from hbb2obb_gui.tasks.training_data import training_dataset, training_dataset_of
from hbb2obb_gui.ui.dialogs.fields import PathPicker
from hbb2obb_gui.ui.dialogs.job_dialog import JobDialog
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.widgets import button, row

_PACKAGES = Spec(REQUIRED, Location(), "a package, or the folder that holds the packages", "Packages")


class ImportDialog(JobDialog):
    def __init__(self, parent: QWidget | None, source: Path | None = None) -> None:
        introduction = (
            f"Make a YOLO dataset from any of {', '.join(each.title for each in import_formats().values())}. "
            "The source may be a zip archive, and is not changed. A video gives a dataset of its frames."
        )
        super().__init__(parent, "Import", "Import", "import", introduction, options_of(ImportOptions))
        self.fields["source"].field.setText(str(source or ""))
        self.form_changed("source")

    def submit(self) -> None:
        options = self.fields.record(ImportOptions)
        # What the hidden fields hold is left from another source.
        options = (
            replace(options, images=None)
            if is_video(options.source)
            else replace(options, labels=None, every=1)
        )
        self.write(lambda out, progress: import_dataset(replace(options, out=out), progress))

    def form_changed(self, name: str) -> None:
        super().form_changed(name)
        text = self.fields["source"].text()
        source = absolute(Path(text))
        if name == "source":
            for own in ("labels", "every", "images", "keep_tracks"):
                self.form.setRowVisible(self.fields[own], (own in ("labels", "every")) == is_video(source))
            self.grow()
        if text and name != "out":
            name = source.stem if source.suffix.lower() in SOURCE_SUFFIXES else source.name
            self.suggest_out(source.parent / f"{name}-{'frames' if is_video(source) else 'yolo'}")


class ExportDialog(JobDialog):
    """It reads the label files, so the window saves first."""

    def __init__(self, parent: QWidget | None, review: Review) -> None:
        dataset = review.dataset
        labels = f"the labels in {dataset.relative(dataset.chosen)}" if dataset.chosen else "labels"
        introduction = (
            f"Write a copy of {dataset.root.name}: images and {labels}. The dataset is not changed."
        )
        super().__init__(parent, "Export", "Export", "export", introduction, options_of(ExportOptions))
        self._review = review
        self._show_format()

    def submit(self) -> None:
        review = self._review
        options = self.fields.record(ExportOptions)

        def export(out: Path, progress: Progress) -> Summary:
            dataset = training_dataset_of(review, progress, only_done=bool(options.only))
            return export_dataset(dataset, replace(options, out=out), progress)

        self.write(export, openable=export_formats()[options.format].offers_opening)

    def form_changed(self, name: str) -> None:
        super().form_changed(name)
        if name != "out":
            self._show_format()

    def _show_format(self) -> None:
        chosen, root = self.fields.value("format"), self._review.dataset.root
        for name, its_format in FOR_ONE_FORMAT.items():
            self.form.setRowVisible(self.fields[name], its_format == chosen)
        self.suggest_out(root.parent / f"{root.name}-{chosen}")
        self.grow()


class MergeDialog(JobDialog):
    """It shows the mapping and the warnings first, and then writes."""

    def __init__(self, parent: QWidget | None, first: Review | None) -> None:
        """The open dataset is the `first`, with the label folder and names file that it is open with."""
        introduction = "Join datasets into a new one, matching classes by name. The datasets are not changed."
        super().__init__(parent, "Merge datasets", "Check", "merge", introduction, options_of(MergeOptions))
        self._plan: NewDataset | None = None
        self._opened = {first.dataset.root: first} if first else {}
        self.sources: list[PathPicker] = []
        self.add_button = button("Add a dataset", lambda: self._add_source().setFocus())
        leading = self._add_source()
        self.form.insertRow(1, "", row(self.add_button, None))
        self._add_source()
        leading.changed.connect(self._suggest)
        leading.field.setText(str(first.dataset.root) if first else "")
        self.sources[first is not None].setFocus()

    def submit(self) -> None:
        if self._plan:
            self.write(self._plan.write)
            return
        paths = [Path(source.text()) for source in self.sources if source.text()]
        if len(paths) < 2:
            raise InputError("Choose two or more datasets.")
        options = self.fields.record(MergeOptions)
        renames, opened, only_done = parse_renames(options.rename), self._opened, bool(options.only)

        def check(progress: Progress) -> NewDataset:
            notices: list[str] = []
            datasets = [
                training_dataset_of(opened[path], progress, only_done=only_done)
                if path in opened
                else training_dataset(Request(path), notices.append, progress, only_done=only_done)
                for path in paths
            ]
            plan = plan_merge(datasets, renames, options, progress)
            for notice in notices:
                plan.collection.notes.say(notice)
            return plan

        self.run(check, self._show_plan)

    def _show_plan(self, plan: NewDataset) -> None:
        self._set_plan(plan)
        self.show_outcome(plan.outcome, f"Ready to write {plan.outcome.summary}.")

    def form_changed(self, name: str) -> None:
        if name != "out":
            self._drop_plan()
        super().form_changed(name)

    def _drop_plan(self) -> None:
        """The table and the warnings stay in sight, greyed, to type renames from."""
        self._set_plan(None)
        self.status.hide()

    def _set_plan(self, plan: NewDataset | None) -> None:
        self._plan = plan
        self.table.setEnabled(plan is not None)
        self.accept_button.retitle("Merge" if plan else "Check")

    def _add_source(self) -> PathPicker:
        name = f"Dataset {len(self.sources) + 1}"
        source = PathPicker(name)
        source.changed.connect(partial(self.form_changed, name))
        self.form.insertRow(len(self.sources), name, source)
        if self.sources:  # Qt would put it last in the order of Tab.
            self.setTabOrder(self.sources[-1].browse, source.field)
            self.setTabOrder(source.field, source.browse)
        self.sources.append(source)
        QTimer.singleShot(0, self, self.grow)  # Once the new row has its size.
        return source

    def _suggest(self) -> None:
        if text := self.sources[0].text():
            first = absolute(Path(text))
            self.suggest_out((first.parent if first.suffix in YAML_SUFFIXES else first).parent / "merged")


class SplitDialog(JobDialog):
    """It reads the label files, so the window saves first."""

    def __init__(self, parent: QWidget | None, review: Review) -> None:
        introduction = (
            "Make a folder for each annotator, with their images, labels and detections, and about as many "
            "findings as the others'. The dataset is not changed."
        )
        super().__init__(
            parent, "Split among annotators", "Split", "split", introduction, options_of(SplitOptions)
        )
        self._review, root = review, review.dataset.root
        self.suggest_out(root.parent / f"{root.name}-packages")
        self.fields["among"].setFocus()

    def submit(self) -> None:
        options = self.fields.record(SplitOptions)
        self.write(
            partial(split_dataset, self._review, options.among, options.overlap, detect=False),
            openable=False,
        )


class CollectDialog(JobDialog):
    """Once it has collected, it chooses a sentence on the disputes that are left, if any."""

    def __init__(self, controller: Controller) -> None:
        introduction = (
            "Join the annotators' labels, decisions and notes into this dataset. Where they differ, "
            "the label stays as it is, and becomes a disputed finding."
        )
        super().__init__(
            controller.widget,
            "Collect annotators' work",
            "Check",
            "collect",
            introduction,
            {"packages": _PACKAGES},
        )
        self._controller = controller
        self._plan: CollectPlan | None = None
        self.fields["packages"].setFocus()

    def form_changed(self, name: str) -> None:
        self._set_plan(None)

    def submit(self) -> None:
        review, plan = self._controller.review, self._plan
        if not plan:
            folder = self.fields.value("packages")
            return self.run(partial(plan_collect, review, packages_in(folder)), self._show_plan)
        self._set_plan(None)
        self._controller.wait_for(partial(apply_collect, review, plan))
        self.choose(f"The queue starts with {counted(plan.disputes, 'dispute')}. " if plan.disputes else "")

    def _show_plan(self, plan: CollectPlan) -> None:
        self._set_plan(plan)
        outcome = plan.outcome
        self.show_outcome(
            outcome,
            f"Ready to collect {outcome.summary}." if plan else "There is nothing new to collect.",
            plan.lines,
        )

    def _set_plan(self, plan: CollectPlan | None) -> None:
        self._plan = plan
        self.clear_result()
        self.accept_button.retitle("Collect" if plan else "Check")
