"""Start the trainers' child processes, hear how they get on, and see that none is left behind."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.jobs import ChildDied, ChildProcess, Job
from hbb2obb_gui.core.messages import Option, remedy
from hbb2obb_gui.core.progress import Progress, Step

STARTING, TRAINING, DETECTING = "Starting", "Training", "Detecting"  # A trainer's stages.
_WATCHED_EVERY_SECONDS = 0.2


@dataclass(frozen=True)
class FoldJob:
    folder: str  # Holds the plan and the training set.
    folds: list[int]
    deadline: float
    threads: int
    device: str
    trust_model: bool


def run_trainers(jobs: Sequence[FoldJob], watch: Callable[[list[Step]], None]) -> None:
    """`watch` gets the latest steps of those still at work. Whatever it raises stops them all."""
    with contextlib.ExitStack() as stack:
        working = []
        for job in jobs:
            working.append(_Trainer(job))
            stack.callback(working[-1].job.stop)
        while working := [trainer for trainer in working if not trainer.has_finished()]:
            watch([trainer.step for trainer in working])
            time.sleep(_WATCHED_EVERY_SECONDS)


class _Trainer:
    def __init__(self, job: FoldJob) -> None:
        self._hear(Step(STARTING))
        self._log = Path(job.folder) / f"trainer-{job.folds[0] + 1}.log"
        environment = {
            **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(job.threads)),
            # Without these, glibc hands each step's tensors back to the system, and faults them in again.
            **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 30)),
        }
        child = ChildProcess(environment=environment, log=self._log)
        self.job = Job(partial(_train, job), child, progress=Progress(self._hear))

    @property
    def step(self) -> Step:
        step, end = self._latest
        return step._replace(seconds_left=end - time.monotonic())

    def _hear(self, step: Step) -> None:
        self._latest = step, time.monotonic() + (step.seconds_left or 0)

    def has_finished(self) -> bool:
        """Raises the trainer's error if it has failed."""
        if self.job.running:
            return False
        try:
            self.job.result()
        except ChildDied as error:
            raise ReviewError(
                f"A trainer ended with status {error.status}; see {self._log}.",
                remedy(
                    "If memory ran out, try fewer {} or a smaller {}.",
                    Option("folds", command="learn"),
                    Option("imgsz", command="learn"),
                ),
            ) from error
        return True


def _train(job: FoldJob, progress: Progress) -> None:
    from hbb2obb_gui.detector.learn.fold_process import train_in_child  # Only the child needs its imports.

    train_in_child(job, progress)
