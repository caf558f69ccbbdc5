"""The merge dialog: first the mapping and the warnings, then the writing."""

from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QCheckBox, QPlainTextEdit, QWidget

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.discovery.roots import absolute
from hbb2obb_gui.dataset.exchange.merging import MergePlan, parse_renames, plan_merge
from hbb2obb_gui.dataset.names.choice import YAML_SUFFIXES
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.tasks.training_data import training_dataset, training_dataset_of
from hbb2obb_gui.ui.dialogs.exchange.base import ExchangeDialog
from hbb2obb_gui.ui.dialogs.exchange.selection import SelectionFields
from hbb2obb_gui.ui.dialogs.forms import retitle
from hbb2obb_gui.ui.widgets import PathPicker, button, named, row


class MergeDialog(ExchangeDialog):
    COMMAND = "merge"

    def __init__(self, parent: QWidget | None, first: Session | None) -> None:
        """The open dataset is the `first`, with the label folder and names file that it is open with."""
        introduction = "Join datasets into a new one, matching classes by name. The datasets are not changed."
        super().__init__(parent, "Merge datasets", introduction, "Check")
        self._plan: MergePlan | None = None
        self._opened = {first.dataset.root: first} if first else {}
        self.sources: list[PathPicker] = []
        self.add_button = button("Add a dataset", lambda: self._add_source().setFocus())
        self.renames = named(QPlainTextEdit(tabChangesFocus=True), "Renames")
        self.renames.setPlaceholderText("OLD=NEW, one a line, such as Car=car")
        self.renames.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 14)
        self.prefix = named(QCheckBox("Start each image's name with its dataset's"), "Prefix")
        self.form.addRow("", row(self.add_button, None))
        self.form.addRow("Renames", self.renames)
        self.form.addRow("Prefix", self.prefix)
        self.keep_order = named(QCheckBox("Keep the first dataset's class ids"), "Order")
        self.form.addRow("Order", self.keep_order)
        self.keep_order.toggled.connect(self._drop_plan)
        self.training = SelectionFields(self.form, self._drop_plan)
        self.finish_form()
        self.renames.textChanged.connect(self._drop_plan)
        self.prefix.toggled.connect(self._drop_plan)
        leading, _ = self._add_source(), self._add_source()
        leading.changed.connect(self._suggest)
        leading.field.setText(str(first.dataset.root) if first else "")
        self.sources[first is not None].setFocus()

    def start(self) -> None:
        if self._plan:
            self.write(self._plan.write)
            return
        paths = [path for source in self.sources if (path := source.path())]
        if len(paths) < 2:
            raise InputError("Choose two or more datasets.")
        renames = parse_renames(filter(str.strip, self.renames.toPlainText().splitlines()))
        prefix, keep_order, opened = self.prefix.isChecked(), self.keep_order.isChecked(), self._opened
        selection, only_done = self.training.selection(), self.training.only_done.isChecked()

        def check(progress: Progress) -> MergePlan:
            notices: list[str] = []
            datasets = [
                training_dataset_of(opened[path], progress, only_done=only_done)
                if path in opened
                else training_dataset(Request(path), notices.append, progress, only_done=only_done)
                for path in paths
            ]
            plan = plan_merge(datasets, renames, prefix, progress, keep_order, selection)
            plan.outcome.warnings.extend(notices)
            return plan

        self.run(check, self._show_plan)

    def _show_plan(self, plan: MergePlan) -> None:
        self._set_plan(plan)
        self.show_outcome(plan.outcome, f"Ready to write {plan.outcome.summary}.")

    def _drop_plan(self) -> None:
        """The table and the warnings stay in sight, greyed, to type renames from."""
        self._set_plan(None)
        self.offer_again()
        self.status.hide()

    def _set_plan(self, plan: MergePlan | None) -> None:
        self._plan = plan
        self.table.setEnabled(plan is not None)
        retitle(self.start_button, "Merge" if plan else "Check")

    def _add_source(self) -> PathPicker:
        name = f"Dataset {len(self.sources) + 1}"
        source = PathPicker(name)
        source.changed.connect(self._drop_plan)
        self.form.insertRow(len(self.sources), name, source)
        self.sources.append(source)
        self.order_tabs()
        QTimer.singleShot(0, self, self.grow)  # Once the new row has its size.
        return source

    def _suggest(self) -> None:
        if text := self.sources[0].field.text().strip():
            first = absolute(Path(text))
            self.suggest_out((first.parent if first.suffix in YAML_SUFFIXES else first).parent / "merged")
