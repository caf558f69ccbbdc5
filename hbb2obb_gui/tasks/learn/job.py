"""One whole run of `learn`: for the command, or as the window's child process."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.messages import (
    joined,
)
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.detector.learn.scale import tile_for
from hbb2obb_gui.review.as_reviewed import as_reviewed
from hbb2obb_gui.review.opening import Request, open_session
from hbb2obb_gui.tasks.learn.progress import TimeBudget
from hbb2obb_gui.tasks.learn.run import LearnOptions, Learnt, learn

TIDYING_SECONDS = 3  # How long a stopped run gets to remove its training set.


class LearningSummary(NamedTuple):
    text: str
    trusted: bool  # False where the model is too weak, or the labels too few, for some class.


def learn_dataset(request: Request, options: LearnOptions, progress: Progress) -> LearningSummary:
    time_budget = TimeBudget(60 * options.minutes, progress)
    with open_session(request, progress.notice, "learn") as session:
        for notice in session.dataset.notices:
            progress.notice(notice)
        outcome = learn(as_reviewed(session), session.store, options, time_budget)
    name = session.dataset.names.label
    doubts = outcome.quality.doubts(name)
    text = joined("\n", _summary(outcome, name, doubts, time_budget.seconds_taken))
    return LearningSummary(text, trusted=not doubts)


def _summary(outcome: Learnt, name: Callable[[int], str], doubts: list[str], seconds: float) -> Iterator[str]:
    plan = outcome.plan
    start = Path(plan.base).name if plan.base else "random weights"
    tiles = ", on tiles" if tile_for(plan.imgsz) else ""
    yield (
        f"Trained {plan.fold_count} models from {start} at {plan.imgsz} px{tiles}, "
        f"in {seconds / 60:.1f} minutes ({', '.join(f'{steps:,}' for steps in outcome.steps)} steps)."
    )
    verdict = doubts or ["The model agrees with the labels well enough to review them with."]
    yield from ("", *outcome.quality.table(name), "", *plan.warnings, *verdict, "")
    if outcome.unlabelled:
        yield f"{counted(outcome.unlabelled, 'image')} with no labels to learn from got proposals too."
    yield "The window and the report command now use these detections for this dataset."
    yield f"The models are in {outcome.models}."
