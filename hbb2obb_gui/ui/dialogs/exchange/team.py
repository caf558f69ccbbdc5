"""The dialogs that split a dataset among annotators, and collect their work."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QSpinBox, QWidget

from hbb2obb_gui.core.words import counted
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.tasks.team.collect import CollectPlan, apply_collect, plan_collect
from hbb2obb_gui.tasks.team.package import packages_in
from hbb2obb_gui.tasks.team.split import split_dataset
from hbb2obb_gui.ui.dialogs.exchange.base import ExchangeDialog, required
from hbb2obb_gui.ui.dialogs.forms import retitle
from hbb2obb_gui.ui.review.controller import Controller
from hbb2obb_gui.ui.widgets import PathPicker, named


class SplitDialog(ExchangeDialog):
    """It reads the label files, so the window saves first."""

    COMMAND = "split"

    def __init__(self, parent: QWidget | None, session: Session) -> None:
        introduction = (
            "Make a folder for each annotator, with their images, labels and detections, and about as many "
            "findings as the others'. The dataset is not changed."
        )
        super().__init__(parent, "Split among annotators", introduction, "Split")
        self._session, root = session, session.dataset.root
        self.among = named(QLineEdit(placeholderText="ann, bo"), "Annotators")
        self.overlap = named(
            QSpinBox(maximum=100, singleStep=5, suffix="% of the images go to two people"), "Overlap"
        )
        self.form.addRow("Annotators", self.among)
        self.form.addRow("Overlap", self.overlap)
        self.finish_form()
        self.suggest_out(root.parent / f"{root.name}-packages")
        self.among.setFocus()

    def start(self) -> None:
        names, overlap = [name.strip() for name in self.among.text().split(",")], self.overlap.value() / 100
        self.write(partial(split_dataset, self._session, names, overlap, detect=False), openable=False)


class CollectDialog(ExchangeDialog):
    COMMAND = "collect"
    collected = Signal(str)  # A sentence on the disputes that are left, if any.

    def __init__(self, parent: QWidget | None, controller: Controller) -> None:
        introduction = (
            "Join the annotators' labels, decisions and notes into this dataset. Where they differ, "
            "the label stays as it is, and becomes a disputed finding."
        )
        super().__init__(parent, "Collect annotators' work", introduction, "Check")
        self._controller = controller
        self._plan: CollectPlan | None = None
        self.folder = PathPicker("One package, or the folder that holds them")
        self.folder.changed.connect(partial(self._set_plan, None))
        self.form.addRow("Packages", self.folder)
        self.order_tabs()
        self.folder.setFocus()

    def start(self) -> None:
        session, plan = self._controller.session, self._plan
        if not plan:
            folder = required(self.folder, "a package, or the folder that holds the packages")
            return self.run(partial(plan_collect, session, packages_in(folder)), self._show_plan)
        self._set_plan(None)
        self._controller.wait_for(partial(apply_collect, session, plan))
        self.collected.emit(
            f"The queue starts with {counted(plan.disputes, 'dispute')}. " * bool(plan.disputes)
        )
        self.accept()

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
        retitle(self.start_button, "Collect" if plan else "Check")
