"""What a learning run has decided and how far it has come, on disk, so that a stopped run can go on."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.files import write_atomically

_PLAN = "plan.json"
_CHANGED_SHARE = 0.2  # A stopped run starts again if more of its images' labels than this have changed.


@dataclass(frozen=True)
class TrainingPlan:
    key: str  # A hash of the images, the classes and the options.
    root: str
    names: list[str]  # The model's classes.
    base: str | None  # Weights to start from.
    imgsz: int
    crop: int
    warnings: list[str]
    # One entry per image:
    images: list[str]
    stamps: list[str]  # A hash of its labels; empty where it has none.
    folds: list[int]  # Whose model detects on it. Every other fold's model may learn from it.

    @property
    def fold_count(self) -> int:
        return max(self.folds) + 1

    def held_out(self, fold: int) -> list[int]:
        return [number for number, owner in enumerate(self.folds) if owner == fold]

    def taught(self, fold: int) -> list[int]:
        """The images to train on. Not those labelled since the split: they may have a twin in any fold."""
        return [number for number, owner in enumerate(self.folds) if owner != fold and self.stamps[number]]

    def suits(self, key: str, stamps: list[str]) -> bool:
        """Whether a new run may go on from this plan."""
        if key != self.key:
            return False
        changed = sum(old != new for old, new in zip(self.stamps, stamps, strict=True))
        return changed <= _CHANGED_SHARE * sum(map(bool, self.stamps))

    def save(self, folder: Path) -> None:
        write_atomically(folder / _PLAN, json.dumps(asdict(self)).encode())


def load_plan(folder: Path) -> TrainingPlan | None:
    try:
        return TrainingPlan(**json.loads((folder / _PLAN).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


@dataclass(frozen=True)
class FoldState:
    trained: float = 0.0  # The share of its training that the weights on disk have had.
    steps: int = 0
    finished: bool = False  # Its detections are on disk too.
    faults: tuple[str, ...] = ()  # Why some of its images have none.


class FoldFiles:
    def __init__(self, folder: Path, fold: int) -> None:
        self.weights = folder / f"fold-{fold + 1}.pt"
        self._state, self._detections = self.weights.with_suffix(".json"), self.weights.with_suffix(".npz")

    @property
    def state(self) -> FoldState:
        with contextlib.suppress(OSError, ValueError, TypeError):
            state = FoldState(**json.loads(self._state.read_bytes()))
            if self.weights.exists() and (self._detections.exists() or not state.finished):
                return state
        return FoldState()

    def save_state(self, state: FoldState) -> None:
        write_atomically(self._state, json.dumps(asdict(state)).encode())

    def save_detections(self, found: dict[int, Boxes]) -> None:
        rows = Boxes.joined(list(found.values())).rows(scores=True)
        np.savez(self._detections, images=list(found), counts=list(map(len, found.values())), rows=rows)

    def detections(self) -> Iterator[tuple[int, Boxes]]:
        """Each image's position in the plan, and its detections in the model's classes."""
        with np.load(self._detections) as stored:
            parts = np.split(stored["rows"], np.cumsum(stored["counts"], dtype=np.intp))
            return zip(stored["images"].tolist(), map(Boxes.from_rows, parts[:-1]), strict=True)
