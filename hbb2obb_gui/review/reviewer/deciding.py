"""Part of `Reviewer`: the one path by which a step is done, undone or redone."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import SILENT, Progress, tracked
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.labels.merge import Clash
from hbb2obb_gui.findings.compare import NONE
from hbb2obb_gui.review.document import BothChanged
from hbb2obb_gui.review.image_review import ImageReview
from hbb2obb_gui.review.index.answers import answered_change
from hbb2obb_gui.review.index.index import FindingIndex
from hbb2obb_gui.review.index.queue import Target
from hbb2obb_gui.review.reviewer.acts import Act
from hbb2obb_gui.review.reviewer.effects import Attempt, Effect, Effects, Step, by_image, located
from hbb2obb_gui.review.reviewer.navigation import Navigation
from hbb2obb_gui.review.reviewer.outcome import Event, Overtaken, reporting
from hbb2obb_gui.review.reviewer.position import Inputs
from hbb2obb_gui.review.session import Session
from hbb2obb_gui.store.changes import EDITED_BOX, ORPHAN, WHOLE_IMAGE, Change, Decision, Operation, Verdict

QUICK_STEP_IMAGES = 8  # A step that spans more goes through `Inputs.wait_for`.


class Deciding(Navigation):
    def __init__(self, session: Session, index: FindingIndex, image: str, inputs: Inputs) -> None:
        super().__init__(session, index, image, inputs)
        # Images whose latest state the index's process may not see, so they are indexed here.
        self._known_here = set(session.documents.unsaved_images())
        self._refusals: list[InputError] = []  # Of the latest step's targets.

    @reporting
    def decide(
        self, targets: Iterable[Target], act: Act, describe: Callable[[int], str], said: Effects | None = None
    ) -> None:
        """One undo step. `describe` words it, given the number of targets to which the act applied.

        It is refused if its effects are no longer those that were `said` beforehand.
        """
        self._commit(targets, act, describe, said=said)

    def foresee(self, steps: Mapping[str, Step], progress: Progress = SILENT) -> dict[str, Effects]:
        """What each step would do. It changes nothing, and any thread may call it."""
        groups = {name: by_image(step.targets) for name, step in steps.items()}
        effects = {name: Effects() for name in steps}
        for image in tracked(list(dict.fromkeys(chain(*groups.values()))), "Counting", progress):
            review, latest, targets = self.review_of(image), None, []
            for name, step in steps.items():
                progress.check()
                if step.targets is not latest:  # Most keys have the same targets.
                    latest, targets = step.targets, located(review, groups[name].get(image, []))
                if targets:
                    effects[name] += self._effects(review, targets, step.act)
        return effects

    def _effects(self, review: ImageReview, targets: list[Target], act: Act) -> Effects:
        if review.document.locked:
            return Effects({Effect.REFUSED: len(targets)})
        return Attempt(review, self._session.settings.merge_iou, targets, act).effects()

    @reporting
    def keep_orphans(self) -> None:
        files, kept = self._index.undecided_orphans, (Decision(ORPHAN, Verdict.REJECT, WHOLE_IMAGE, NONE),)
        description = f"Kept {counted(len(files), 'label file')} with no image"
        changes = [Change(file, added=kept) for file in files]
        self._run_step(lambda progress: self._session.commit(description, changes), len(files))

    @reporting
    def undo(self, *, go_there: bool = True) -> None:
        self._reverse(True, go_there)

    @reporting
    def redo(self, *, go_there: bool = True) -> None:
        self._reverse(False, go_there)

    def _commit(
        self,
        targets: Iterable[Target],
        act: Act,
        describe: Callable[[int], str],
        continues: bool = False,
        said: Effects | None = None,
    ) -> Operation | None:
        self._stop_if_outdated()
        session, groups = self._session, by_image(targets)
        refusals = self._refusals = []

        def step(progress: Progress) -> Operation | None:
            changes, applied, effects = [], 0, Effects()
            for image in tracked(list(groups), "Deciding", progress):
                review = self.review_of(image)
                if review.document.locked and len(groups) > 1:  # A lone locked image raises.
                    effects[Effect.REFUSED] += len(groups[image])
                    continue
                attempt = Attempt(review, session.settings.merge_iou, groups[image], act)
                applied += len(attempt.applied)
                refusals.extend(attempt.refusals)
                if said is not None:
                    effects += attempt.effects()
                ranks = self._cursor.ranks if review is self.review else self._index.rank(review)
                changes.append(
                    answered_change(attempt.draft, ranks.evidence, ranks.listed, session.detector_key)
                )
            if said is not None and effects != said:
                raise InputError("The labels have changed meanwhile, so nothing was done: look again.")
            if refusals and not applied:
                raise refusals[0]
            return session.commit(describe(applied), changes, continues=continues)

        if operation := self._run_step(step, len(groups)):
            left = f"; {len(refusals):,} left unchanged. {refusals[0]}" if refusals else ""
            self._say(operation.description + left)
        return operation

    def _stop_if_outdated(self) -> None:
        if self._follow_outside():
            raise Overtaken

    def _run_step(self, step: Callable[[Progress], Operation | None], images: int) -> Operation | None:
        """Run it, and bring the index and the cursor up to date with it."""
        session, index = self._session, self._index

        def task(progress: Progress) -> tuple[Operation | None, Sequence[str]]:
            operation = step(progress)
            changed = list(dict.fromkeys(change.image for change in operation.changes)) if operation else []
            self._known_here.update(changed)
            for done, image in enumerate(changed):
                progress("Updating", done, len(changed))
                if image in index.orphans:
                    index.orphans[image] = bool(session.documents.get(image).decisions)
                elif image in index.numbers and image != self.image:
                    index.put_review(self.review_of(image), session.rules.conf)
            return operation, changed

        operation, changed = task(SILENT) if images <= QUICK_STEP_IMAGES else self._inputs.wait_for(task)
        if self.image in changed:
            review = session.review_of(session.documents.get(self.image), self.review.detected)
            self._cursor = self._updated(review)
            self._to_index.setdefault(self.image, False)
        if operation:
            self._note(Event.COMMITTED | Event.CHANGED | Event.INDEXED)
        return operation

    def _reverse(self, undo: bool, go_there: bool) -> None:
        session = self._session
        self._stop_if_outdated()
        stack = session.steps.done if undo else session.steps.undone
        if not stack:
            return self._say(f"Nothing to {'undo' if undo else 'redo'}")
        images = [change.image for change in stack[-1].changes]
        stays = self.image in images or images[0] not in self._index.numbers
        before = self.review_of(self.image if stays else images[0])
        reverse, choose_sides = session.undo if undo else session.redo, self._inputs.choose_sides
        keep_ours, operation = dict[Clash, bool](), None
        while not operation:
            try:
                operation = self._run_step(
                    lambda progress: reverse(keep_ours if choose_sides else None), len(set(images))
                )
            except BothChanged as clash:
                if not (choose_sides and (answers := choose_sides(clash))):
                    return self._say(f"Not {'undone' if undo else 'redone'}: {stack[-1].description}")
                keep_ours.update(answers)
        if go_there:
            self._show_effect(before, operation, undo)
        self._say(f"{'Undone' if undo else 'Redone'}: {operation.description}")

    def _show_effect(self, before: ImageReview, operation: Operation, undo: bool) -> None:
        """An undone finding is current again, and an undone edit shows its box."""
        image, cursor = before.image, self._cursor
        here, after, was_open = image == self.image, self.review_of(image), _open_findings(before)
        answered = any(
            each.subject != EDITED_BOX and not each.answer
            for change in operation.changes
            for each in change.removed
        )
        reopened = [
            (bool(after.comparison.weak[finding]), finding)
            for target, finding in _open_findings(after).items()
            if target not in was_open and (answered or not after.comparison.weak[finding])
        ]
        old_rows = set(map(tuple, before.comparison.boxes.rows().tolist()))
        rows = map(tuple, after.comparison.boxes.rows().tolist())
        moved, target = [box for box, row in enumerate(rows) if row not in old_rows], None
        if here and moved and set(moved) <= set(cursor.selection):
            self._cursor = cursor.selecting(cursor.selection)  # The annotator is still at work on these.
        elif undo and reopened:
            target = Target.of(after, min(reopened)[1])
        elif undo and len(moved) == 1:
            target = Target.of_box(after, moved[0])
        elif (
            here and not cursor.selection and (cursor.current is None or not after.undecided[cursor.current])
        ):
            self._cursor = cursor.advanced(cursor.following())
        self.open(image, target)


def _open_findings(review: ImageReview) -> dict[Target, int]:
    return {Target.of(review, finding): finding for finding in np.flatnonzero(review.undecided).tolist()}
