"""Start the trainers' child processes, hear how they get on, and see that none is left behind."""

import contextlib
import json
import os
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from hbb2obb_gui.errors import InputError, ReviewError
from hbb2obb_gui.processes import child_command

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
    """What a trainer says of itself, several times a second."""

    stage: str = "Starting"
    fold: int | None = None
    end: float = 0.0  # The earliest that it can be done with all its folds.
    failure: str | None = None
    bad_input: bool = False


def run_trainers(jobs: Sequence[FoldJob], watch: Callable[[list[FoldStatus]], None]) -> None:
    """`watch` gets the statuses of those still at work. Whatever it raises stops them all."""
    with contextlib.ExitStack() as stack:
        working = []
        for job in jobs:
            working.append(_Trainer(job))
            stack.callback(working[-1].stop)
        while working := [trainer for trainer in working if not trainer.has_finished()]:
            watch([trainer.status for trainer in working])
            time.sleep(HEARTBEAT_SECONDS)


class _Trainer:
    def __init__(self, job: FoldJob) -> None:
        self.status = FoldStatus()
        self._log = Path(job.folder) / f"trainer-{job.folds[0] + 1}.log"
        environment = {
            **os.environ,
            **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(job.threads)),
            # Or glibc hands each step's tensors back to the system, and faults them in again.
            **dict.fromkeys(("MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"), str(1 << 30)),
        }
        with self._log.open("wb") as log:
            self._child = subprocess.Popen(
                child_command("hbb2obb_gui.learn.fold_process", "main()", json.dumps(asdict(job))),
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=job.folder,
                env=environment,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _listen(self) -> None:
        assert self._child.stdout
        with self._child.stdout as lines:
            for line in lines:
                with contextlib.suppress(ValueError, TypeError):  # A line cut short by its death.
                    self.status = FoldStatus(**json.loads(line))

    def has_finished(self) -> bool:
        """Raises where it has failed."""
        code = self._child.poll()
        if code:
            self._listener.join()
            if self.status.failure:
                raise (InputError if self.status.bad_input else ReviewError)(self.status.failure)
            raise ReviewError(
                f"A trainer ended with status {code}; see {self._log}. If memory ran out, try fewer --folds "
                "or a smaller --imgsz."
            )
        return code == 0

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
