"""Which of a detector's classes may be which of the dataset's, where their names don't say."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.words import counted
from hbb2obb_gui.dataset.folders import bare_name
from hbb2obb_gui.findings.class_match import are_names, match_by_name

SIMILAR_SPELLING = 0.8  # As difflib's ratio: `aeroplane` and `airplane` have 0.82, `boat` and `goat` 0.75.
FEWEST_HITS = 2
LEAST_SHARE = 1 / 3  # Of a class's boxes. It is under a half, as a weak detector misses many.
ENOUGH_TO_REFUTE = 5  # This many boxes with no hit outweigh a similar spelling.

ClassPair = tuple[int, int]  # The detector's class and the dataset's.


@dataclass
class ClassOverlaps:
    """Counts which classes of detection lie on which classes of box."""

    boxes: Counter[int] = field(default_factory=Counter)
    hits: Counter[ClassPair] = field(default_factory=Counter)  # The boxes with such a detection on them.

    def add(self, boxes: Boxes, detections: Boxes, min_iou: float) -> None:
        box, detection, _ = boxes.overlapping(detections, min_iou)
        classes = boxes.classes.tolist()
        self.boxes.update(classes)
        once = set(zip(detections.classes[detection].tolist(), box.tolist(), strict=True))
        self.hits.update((source, classes[each]) for source, each in once)


class ClassSuggestion(NamedTuple):
    source: int  # The detector's class.
    target: int  # The dataset's.
    is_spelt_alike: bool
    hits: int
    boxes: int

    def evidence(self, detector: Mapping[int, str], dataset: Mapping[int, str]) -> str:
        theirs = detector.get(self.source, f"class {self.source}")
        ours = dataset.get(self.target, f"class {self.target}")
        if not self.boxes:
            return f"{theirs} is spelt like {ours}"
        boxes = counted(self.boxes, f"{ours} box", f"{ours} boxes")
        lie = "lies" if 1 in (self.hits, self.boxes) else "lie"
        spelling = "Spelt alike; " if self.is_spelt_alike else ""
        return f"{spelling}{self.hits:,} of {boxes} {lie} under a detected {theirs}"


def spelt_alike(detector: Mapping[int, str], dataset: Mapping[int, str]) -> list[ClassPair]:
    """Among the classes that don't meet by name. Slow where both sides have hundreds of those."""
    if not (are_names(detector) and are_names(dataset)):
        return []
    met, matcher, ratios = match_by_name(detector, dataset), SequenceMatcher(), {}
    spare = {each: bare_name(name) for each, name in detector.items() if each not in met}
    for target in dataset.keys() - met.values():
        matcher.set_seq2(ours := bare_name(dataset[target]))
        for source, theirs in spare.items():
            matcher.set_seq1(theirs)
            if (
                matcher.quick_ratio() >= SIMILAR_SPELLING
                and matcher.ratio() >= SIMILAR_SPELLING
                and re.findall(r"\d+", ours) == re.findall(r"\d+", theirs)  # `limit 30` is not `limit 50`.
            ):
                ratios[source, target] = matcher.ratio()
    return _mutually_best(ratios)


def suggest_classes(
    met: Mapping[int, int], alike: list[ClassPair], overlaps: ClassOverlaps
) -> list[ClassSuggestion]:
    """At most one for each class of either side. The boxes outrank the spelling.

    `met` is from `match_by_name`, and `alike` from `spelt_alike`.
    """
    boxes, hits = overlaps.boxes, overlaps.hits
    # A detector that takes sofas for beds must not hide its `couch` behind a `bed` that has its namesake.
    possible = {pair: count for pair, count in hits.items() if met.get(pair[0], pair[1]) == pair[1]}
    pairs = {
        source: target
        for source, target in _mutually_best(possible)
        if hits[source, target] >= max(FEWEST_HITS, LEAST_SHARE * boxes[target])
    }
    for source, target in alike:
        is_refuted = boxes[target] >= ENOUGH_TO_REFUTE and not hits[source, target]
        if not is_refuted and target not in pairs.values():
            pairs.setdefault(source, target)
    return [ClassSuggestion(*pair, pair in alike, hits[pair], boxes[pair[1]]) for pair in pairs.items()]


def _mutually_best(scores: Mapping[ClassPair, float]) -> list[ClassPair]:
    """The pairs that score higher than any other pair with either of their classes. A tie gives none."""
    rivals: dict[tuple[int, int], list[float]] = {}  # By side and class.
    for pair, score in scores.items():
        for key in enumerate(pair):
            rivals.setdefault(key, []).append(score)
    best = {key: max(each) for key, each in rivals.items() if each.count(max(each)) == 1}
    return [pair for pair, score in scores.items() if all(best.get(key) == score for key in enumerate(pair))]
