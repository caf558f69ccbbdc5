"""Start the trainers' child processes, hear how they get on, and see that none is left behind."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hbb2obb_gui.core.errors import ReviewError
from hbb2obb_gui.core.processes import Child, ChildDied

HEARTBEAT_SECONDS = 0.2


@dataclass(frozen=True)
class FoldJob:
    folder: str  # Holds the plan and the training set.
    folds: list[int]
    deadline: float
    threads: int
    device: str
    trust_model: bool


@dataclass
class FoldStatus:
    """A trainer's progress, which it sends several times a second."""

    stage: str = "Starting"
    fold: int | None = None
    end: float = 0.0  # The earliest that it can be done with all its folds.


def run_trainers(jobs: Sequence[FoldJob], watch: Callable[[list[FoldStatus]], None]) -> None:
    """`watch` gets the statuses of those still at work. Whatever it raises stops them all."""
    with contextlib.ExitStack() as stack:
        working = []
        for job in jobs:
            working.append(_Trainer(job))
            stack.callback(working[-1].child.stop)
        while working := [trainer for trainer in working if not trainer.has_finished()]:
            watch([trainer.status for trainer in working])
            time.sleep(HEARTBEAT_SECONDS)


class _Trainer:
    def __init__(self, job: FoldJob) -> None:
        self.status = FoldStatus()
        self._log = Path(job.folder) / f"trainer-{job.folds[0] + 1}.log"
        environment = {
            **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(job.threads)),
            # Without these, glibc hands each step's tensors back to the system, and faults them in again.
            **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 30)),
        }
        self.child = Child(
            "hbb2obb_gui.detector.learn.fold_process",
            job,
            hear=self._hear,
            log=self._log,
            environment=environment,
        )

    def _hear(self, status: FoldStatus) -> None:
        self.status = status

    def has_finished(self) -> bool:
        """Raises the trainer's error if it has failed."""
        if self.child.running:
            return False
        try:
            self.child.result()
        except ChildDied as error:
            raise ReviewError(
                f"A trainer ended with status {error.status}; see {self._log}. If memory ran out, try fewer "
                "--folds or a smaller --imgsz."
            ) from error
        return True
