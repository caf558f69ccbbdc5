"""Why a finding is in the queue: its likeliest cause, then the most telling fact for or against."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hbb2obb_gui.core.geometry import Indices
from hbb2obb_gui.findings.checks import INSIDE, PLAINLY_UNLIKE
from hbb2obb_gui.findings.context import NONE
from hbb2obb_gui.findings.kinds import Cause, Kind, Priority
from hbb2obb_gui.findings.ranking.causes import odds_by_cause
from hbb2obb_gui.findings.ranking.evidence import Facts
from hbb2obb_gui.findings.ranking.regression import sigmoid
from hbb2obb_gui.findings.ranking.reliability import Reliability

_ENOUGH_BOXES = 8  # With fewer boxes of a class in the sample, nothing is said of its habits.
_ODD = 2.5  # Standard deviations.
_LIKELY, _POSSIBLE = 0.6, 0.15
_LEADS = {"likely": "Likely", "possible": "Possibly", "unlikely": "Unlikely to be"}


def chance(estimate: NDArray[Any]) -> str:
    """An ESTIMATE as text: a word until answers back a percentage, and never 0% or 100%."""
    if estimate["is_doubt"]:
        return f"doubt {float(estimate['priority']):.2f}"
    if estimate["high"] - estimate["low"] == 1:  # A dispute.
        return "open"
    if estimate["backed"]:
        return f"{min(max(float(estimate['priority']), 0.01), 0.99):.0%}"
    low, high = float(estimate["low"]), float(estimate["high"])  # Python's floats, for the gallery's speed.
    odds = (low * high / max((1 - low) * (1 - high), 1e-12)) ** 0.5
    middle = odds / (1 + odds)
    return "likely" if middle >= _LIKELY else "possible" if middle >= _POSSIBLE else "unlikely"


def suspicion(
    facts: Facts, detector: Reliability, estimate: NDArray[Any], names: Callable[[int], str]
) -> str:
    """What may be wrong, and how likely that is, as in `Likely a missing Car`."""
    if estimate["is_doubt"]:
        return chance(estimate).capitalize()
    kind = Kind.of(facts.kind[0])
    if kind.priority is Priority.FIRST:
        return kind.suspicion
    explanation, cause = _Explanation(facts, detector, names), _cause(facts, detector)
    if cause is Cause.UNLABELLED:
        what = f"a missing {explanation.suggested}"
    elif cause is Cause.WRONG_CLASS or (cause is Cause.UNLIKE and facts.detected[0] != NONE):
        what = f"a mislabelled {explanation.suggested}"
    elif cause is Cause.WRONG_PLACE:
        what = f"a misplaced {explanation.labelled}"
    elif cause is Cause.FAILED_CHECK:
        what = kind.suspicion
    else:
        what = f"a stray {explanation.labelled} box"
    word = chance(estimate)
    return f"{_LEADS.get(word, f'{word} likely')} {what}"


def _cause(facts: Facts, detector: Reliability) -> Cause:
    cause = Cause(int(odds_by_cause(facts, detector).argmax()))
    if cause is Cause.HABIT:
        return Cause.WRONG_PLACE if facts.has_box[0] else Cause.UNLABELLED
    return cause


def reason(
    facts: Facts, detector: Reliability, names: Callable[[int], str], remark: str, annotator: str
) -> str:
    """`facts` holds one finding. `remark` is what the segmenter said of a fit, or a dispute's versions."""
    kind, explanation = Kind.of(facts.kind[0]), _Explanation(facts, detector, names)
    if Cause.FAILED_CHECK in kind.causes:
        text = kind.reason(facts) if callable(kind.reason) else kind.reason
        return explanation.filled(text, annotator, remark) if text else kind.explain(annotator)
    if annotator and kind.reason_beside_annotator:
        return explanation.filled(kind.reason_beside_annotator, annotator, remark)
    writers = {
        Cause.UNLABELLED: explanation.unlabelled,
        Cause.UNLIKE: explanation.unlike,
        Cause.WRONG_CLASS: explanation.wrong_class,
        Cause.WRONG_PLACE: explanation.wrong_place,
        Cause.STRAY: explanation.stray,
    }
    text = writers[_cause(facts, detector)]()
    if facts.frames[0] < 0:
        return f"{text}; it follows its track"
    return f"{text}; the frames around it suggest so too" if facts.frames[0] > 0 else text


class _Explanation:
    """Words one finding's reason, with a method for each cause."""

    def __init__(self, facts: Facts, detector: Reliability, names: Callable[[int], str]) -> None:
        self.facts, self.detector, self.habits, self.names = facts, detector, detector.habits, names
        self.labelled_slot = self.habits.classes.slots(facts.labelled)
        self.detected_slot = self.habits.classes.slots(facts.detected)
        self.confidence, self.iou = f"{facts.confidence[0]:.2f}", facts.iou[0]

    @property
    def labelled(self) -> str:
        return self.names(int(self.facts.labelled[0]))

    @property
    def suggested(self) -> str:
        return self.names(int(self.facts.detected[0]))

    def filled(self, template: str, annotator: str, remark: str) -> str:
        """One of a kind's texts, for this finding."""
        fields = {"detector": annotator or "the detector", "iou": self.iou, "remark": remark}
        classes = {name: getattr(self, name) for name in ("labelled", "suggested") if name in template}
        return template.format(**fields, **classes).removesuffix(": ")

    def unlabelled(self) -> str:
        facts, start = self.facts, f"Detected as {self.suggested} at {self.confidence}, with no box"
        if facts.nesting[0] > INSIDE:
            return f"{start}, but mostly overlaps another {self.suggested} box"
        if facts.rival[0] > 0.4:
            return f"{start}, but overlaps a more confident detection"
        if facts.detection_doubt[0] > PLAINLY_UNLIKE:
            return f"{start}, but doesn't look like one"
        if self.detector.gaps[self.detected_slot[0]] > 0.1:
            return f"{start}; this class is often left unlabelled"
        if self.habits.boxes[self.detected_slot[0]] < _ENOUGH_BOXES:
            return start
        if odd := self._odd(self.detected_slot):
            return f"{start}, but is {odd} for its class"
        usual = self.detector.is_object(*self.detector.detection_features(facts))
        share = sigmoid(usual)[0] * (1 - np.exp(self.detector.is_object.log_rate))
        often = ("seldom", "sometimes", "usually", "nearly always")[np.searchsorted((0.2, 0.6, 0.9), share)]
        return f"{start}; such detections {often} have one"

    def unlike(self) -> str:
        like = "no object" if self.facts.detected[0] == NONE else self.suggested
        return f"Labelled {self.labelled}, looks like {like}"

    def wrong_class(self) -> str:
        start = f"Labelled {self.labelled}, detected as {self.suggested} at {self.confidence}"
        if self.facts.support[0] > 0:
            return f"{start}, but also as {self.labelled} at {self.facts.support[0]:.2f}"
        if odd := self._odd(self.labelled_slot):
            return f"{start}; {odd} for {self.labelled}"
        if self.habits.found[self.labelled_slot[0]] < _ENOUGH_BOXES:
            return start
        share = self.detector.confused_share(self.facts)[0]
        if share > 0.1:
            return f"{start}, but the detector often confuses the two"
        return f"{start}; the detector seldom confuses the two" if share < 0.03 else start

    def wrong_place(self) -> str:
        what = "its detection" if self.facts.agrees[0] else f"a detected {self.suggested}"
        start = f"Overlaps {what} ({self.confidence}) at IoU {self.iou:.2f}"
        if self.habits.found[self.detected_slot[0]] < _ENOUGH_BOXES:
            return start
        usual = sigmoid(self.detector.tightness(*self.detector.detection_features(self.facts)))[0]
        return f"{start}; such boxes usually reach {usual:.2f}" if usual > self.iou + 0.05 else start

    def stray(self) -> str:
        slot = self.labelled_slot[0]
        parts = [f"No detection matches this {self.labelled}"]
        if self.iou >= 0.5:
            parts = [f"This {self.labelled} is matched only by a detection at {self.confidence}"]
        if self.habits.boxes[slot] >= _ENOUGH_BOXES:
            parts.append(
                f"the detector finds {self.habits.found[slot] / self.habits.boxes[slot]:.0%} of them"
            )
        if odd := self._odd(self.labelled_slot):
            parts.append(f"it is {odd}")
        if self.facts.box_doubt[0] > PLAINLY_UNLIKE:
            parts.append("it doesn't look like one")
        return "; ".join(parts)

    def _odd(self, slot: Indices) -> str | None:
        size, aspect = self.habits.deviation(self.facts, slot)[:, 0]
        if self.habits.boxes[slot[0]] < _ENOUGH_BOXES or max(abs(size), abs(aspect)) < _ODD:
            return None
        if abs(size) >= abs(aspect):
            return "unusually large" if size > 0 else "unusually small"
        return "unusually wide" if aspect > 0 else "unusually tall"
