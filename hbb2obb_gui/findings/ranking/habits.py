"""What the dataset's boxes are usually like, class by class.

A doubtful box is in the sample that it is judged by, so each measure takes the box itself out first.
"""

import numpy as np

from hbb2obb_gui.core.geometry import Floats, Indices
from hbb2obb_gui.findings.kinds import MATCHED
from hbb2obb_gui.findings.ranking.evidence import CLASS_BITS, Facts
from hbb2obb_gui.findings.ranking.regression import ClassIndex

# The grid of sizes, aspects and levels: each axis has a count of cells, and a cell's width.
_CELLS = np.array([24, 20, 8])
_CELL_WIDTHS = np.array([[0.22], [0.22], [1 / 8]])
_SMOOTHING = 1.15  # In cells.


class Habits:
    def __init__(self, sample: Facts) -> None:
        self.classes = ClassIndex(np.concatenate([sample.labelled, sample.detected]))
        boxes = sample.take(sample.has_box)
        slots, total = self.classes.slots(boxes.labelled), self.classes.total
        self.boxes, self.found = total(slots), total(slots, ~boxes.is_undetected)
        self.class_count = max(2, int(np.count_nonzero(self.boxes)))
        self.typical_size = float(np.median(boxes.size)) if len(slots) else -2.0
        confirmed = (boxes.kind == MATCHED) & boxes.agrees
        # A missed box may be a stray, so it counts only as far as the detector is blind to its class.
        self._missed_weight = (1 - total(slots, confirmed) / (self.boxes + 2)) ** 2
        weight = confirmed + self._own_weight(boxes, slots)
        self._weight = total(slots, weight)
        self._learn_shapes(boxes, slots, weight)
        self._learn_places(boxes, slots, weight)
        self._learn_cooccurrence(boxes, slots)
        self._crowding = np.sort(boxes.crowding)

    def _learn_shapes(self, boxes: Facts, slots: Indices, weight: Floats) -> None:
        shapes, total = self._shapes(boxes), self.classes.total
        sums = np.array([total(slots, weight * each) for each in shapes])
        squares = np.array([total(slots, weight * each**2) for each in shapes])
        scatter = squares - sums**2 / np.maximum(self._weight, 1e-9)
        freedom = np.maximum(self._weight - 1, 0)
        pooled = (scatter.sum(axis=1, keepdims=True) + 1) / (freedom.sum() + 3)
        self._centre = sums / (self._weight + 0.7)
        self._scale = np.sqrt((scatter + 3 * pooled) / (freedom + 3) * (1 + 1 / (self._weight + 0.7)))

    def _learn_places(self, boxes: Facts, slots: Indices, weight: Floats) -> None:
        cells, steps = self._cells(boxes), [np.arange(count) for count in _CELLS]
        kernels = [np.exp(-0.5 * ((step[:, None] - step) / _SMOOTHING) ** 2) for step in steps]

        def smoothed(cells: Indices, weight: Floats) -> Floats:
            grid = np.bincount(cells, weight, _CELLS.prod()).astype(np.float64)
            for kernel in kernels:  # Each product moves its axis to the end.
                grid = grid.reshape(len(kernel), -1).T @ kernel
            return grid.ravel()

        self._all_places = smoothed(cells, np.ones(len(cells)))
        self._places = np.zeros((len(self.classes), _CELLS.prod()), dtype=np.float32)
        for slot in np.flatnonzero(self._weight):
            self._places[slot] = smoothed(cells[slots == slot], weight[slots == slot])

    def _learn_cooccurrence(self, boxes: Facts, slots: Indices) -> None:
        total, present_in_image = self.classes.total, boxes.classes_in_image
        per_image, per_class = 1 / (boxes.other_boxes + 1), 1 / (boxes.same_class_as_label + 1)
        images, images_with = per_image.sum(), total(slots, per_class)
        usual = (per_image @ present_in_image + 0.5) / (images + 1)
        together = np.column_stack([total(slots, per_class * column) for column in present_in_image.T])
        others = np.maximum(images_with - 1, 0)[:, None]
        present = (np.maximum(together - 1, 0) + 4 * usual) / (others + 4) / usual
        absent = (np.maximum(others - together, 0) + 4 * (1 - usual)) / (others + 4) / (1 - usual)
        self._if_present, self._if_absent = np.log(present), np.log(absent)

        with_same_class = total(slots, boxes.same_class_as_label > 0)
        usual_share = (with_same_class.sum() + 1) / (self.boxes.sum() + 2)
        stray = ((images_with + 0.5) / (images + 1)).clip(0.01, 0.99)
        true = ((with_same_class + 4 * usual_share) / (np.maximum(self.boxes - 1, with_same_class) + 4)).clip(
            stray, 0.99
        )
        self._kinship = np.log([(1 - true) / (1 - stray), true / stray])

    def deviation(self, facts: Facts, slots: Indices) -> Floats:
        """Two rows, size and aspect: how many standard deviations each is from its class's mean."""
        return np.asarray((self._shapes(facts) - self._centre[:, slots]) / self._scale[:, slots])

    def oddness(self, facts: Facts, slots: Indices) -> Floats:
        """How unusual its size and aspect are for the class, from 0 up."""
        return np.asarray(np.log1p((self.deviation(facts, slots) ** 2).sum(axis=0) / 3))

    def share(self, slots: Indices) -> Floats:
        """The class's share of all boxes."""
        return np.asarray(np.maximum(self.boxes[slots], 1) / (self.boxes.sum() + self.class_count))

    def crowding_surprise(self, facts: Facts) -> Floats:
        """Minus the log of the share of boxes that overlap another as much."""
        return -np.log1p(-self._crowding.searchsorted(facts.crowding) / (len(self._crowding) + 5))

    # The next three are log-ratios: how much likelier a fact is for a true box of the class than for a stray.

    def shape(self, facts: Facts, slots: Indices) -> Floats:
        """Its size, aspect and level."""
        cells, own = self._cells(facts), self._own_weight(facts, slots)
        anywhere = np.maximum(self._all_places[cells] - 1, 0) / (self.boxes.sum() + 1) + 1e-4
        alike, weight = (
            np.maximum(each - own, 0) for each in (self._places[slots, cells], self._weight[slots])
        )
        return np.asarray(np.log((alike / anywhere + 2) / (weight + 2)))

    def cooccurrence(self, facts: Facts, slots: Indices) -> Floats:
        """The other classes in its image."""
        ratios = np.where(facts.classes_in_image, self._if_present[slots], self._if_absent[slots])
        ratios[np.arange(len(slots)), (facts.labelled % CLASS_BITS).astype(np.intp)] = 0
        return np.asarray(ratios.sum(axis=1) / 2)  # Classes come in groups: they aren't separate witnesses.

    def same_class(self, facts: Facts, slots: Indices) -> Floats:
        """Whether its image has others of its class."""
        return np.asarray(self._kinship[(facts.same_class_as_label > 0).astype(np.intp), slots])

    def _shapes(self, facts: Facts) -> Floats:
        return np.array([facts.size - self.typical_size, facts.aspect])

    def _cells(self, facts: Facts) -> Indices:
        place = np.array([*self._shapes(facts), facts.level - 0.5]) / _CELL_WIDTHS + _CELLS[:, None] / 2
        cell = place.clip(0, _CELLS[:, None] - 1).astype(np.intp)
        return np.asarray(np.ravel_multi_index(tuple(cell), tuple(_CELLS)))

    def _own_weight(self, facts: Facts, slots: Indices) -> Floats:
        return np.where(facts.is_undetected, self._missed_weight[slots], 0)
