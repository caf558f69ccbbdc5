"""How well the queue ranks planted label errors, beside cleanlab's ObjectLab and plain confidence order."""

import argparse
from pathlib import Path
from unittest import mock

import numpy as np
from ranking_data import (
    NO_ERROR,
    Habit,
    Overlooked,
    Planting,
    average_precision,
    cartucho_map,
    padilla_voc,
    print_table,
    txl_pbc,
)
from scipy.optimize import minimize

from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.geometry import to_corners
from hbb2obb_gui.findings.checks import compare
from hbb2obb_gui.findings.context import ImageBoxes, Rules
from hbb2obb_gui.findings.ranking import causes
from hbb2obb_gui.findings.ranking.evidence import Facts, describe_findings, describe_outcomes
from hbb2obb_gui.findings.ranking.ranker import SAMPLE_ROWS, Ranker, errors_range, image_priorities, is_listed

SETS = {"cartucho-map": cartucho_map, "padilla-voc": padilla_voc, "txl-pbc": txl_pbc}
PLANTINGS = {
    "standard": Planting(mix=(0.25, 0.25, 0.25, 0.25), image_share=0.3),
    "other": Planting(mix=(0.04, 0.01, 0.02, 0.01), shift=(0.15, 0.4), rescale=0.25, plausible=True),
    "overlooked": Overlooked(share=0.15),
    "habit": Habit(share=0.3),
}
FITTED_TO = ("standard", "other")
FIRST_REPORTED_SEED = 1000  # The ranker was tuned on lower seeds.
ANSWERS_PER_UPDATE = 5


class Trial:
    """Every finding of a dataset whose errors are known, and the orders to review them in."""

    def __init__(self, photos):
        rules = Rules()
        comparisons = [
            compare([ImageBoxes(*map(Boxes.from_rows, (photo.boxes, photo.detections)), photo.size)], rules)
            for photo in photos
        ]
        outcomes = [describe_outcomes(each, SAMPLE_ROWS // len(photos)) for each in comparisons]
        self.photos, self.ranker = photos, Ranker.train(np.concatenate(outcomes), rules)
        self.evidence = np.concatenate([describe_findings(each) for each in comparisons])
        self.image = np.repeat(np.arange(len(photos)), [len(each) for each in comparisons])
        self.weak = np.concatenate([each.weak for each in comparisons])
        self.confidence = np.concatenate([np.nan_to_num(each.suggestions.scores) for each in comparisons])
        shown, self.errors = [], 0
        for photo, each in zip(photos, comparisons, strict=True):
            errors = map(photo.error_shown, each.box, each.subjects.rows())
            shown += [error if error == NO_ERROR else self.errors + error for error in errors]
            self.errors += photo.errors
        self.error = np.array(shown)

    def queue(self):
        log_odds = self.ranker.log_odds(self.evidence)
        listed = np.flatnonzero(is_listed(self.weak, log_odds))
        return listed[np.argsort(-log_odds[listed], kind="stable")]

    def confidence_order(self):
        """Findings with a detection, then missed boxes, then loose matches and doubtful detections."""
        return np.lexsort((-self.confidence, self.weak))

    def queue_with_feedback(self):
        """The order in which a flawless annotator meets the findings, and whether each range held."""
        done, left, covered = [], self.queue(), []
        while len(left):
            ranker = self.ranker.with_feedback(self.evidence[done], self.error[done] != NO_ERROR)
            estimates = ranker.estimates(self.evidence[left])
            low, high = errors_range(estimates["low"].sum(), estimates["high"].sum(), len(left))
            covered.append(low <= len(set(self.error[left]) - {NO_ERROR, *self.error[done]}) <= high)
            left, count = (
                left[np.argsort(-estimates["priority"], kind="stable")],
                max(ANSWERS_PER_UPDATE, len(done) // 10),
            )
            done, left = [*done, *left[:count]], left[count:]
        return np.array(done), covered

    def hits(self, order):
        """Each error is found once: a second finding about it takes a place and earns nothing."""
        errors, first = np.unique(self.error[order], return_index=True)
        return np.isin(np.arange(len(order)), first[errors != NO_ERROR])

    def precision(self, order):
        return average_precision(self.hits(order), self.errors)

    def image_priorities(self):
        queue = self.queue()
        priority = self.ranker.estimates(self.evidence[queue])["priority"].astype(float)
        return image_priorities(self.image[queue], priority, len(self.photos))

    def image_precision(self, scores):
        spoiled = np.array([photo.errors > 0 for photo in self.photos])
        return average_precision(spoiled[np.argsort(-scores, kind="stable")], spoiled.sum())


def objectlab(photos):
    """Higher is worse. At its defaults."""
    from cleanlab.object_detection.rank import get_label_quality_scores

    classes = 1 + int(
        max(rows[:, 0].max(initial=0) for photo in photos for rows in (photo.boxes, photo.detections))
    )
    labels, predictions = [], []
    for photo in photos:
        labels.append({"bboxes": to_corners(photo.boxes[:, 1:]), "labels": photo.boxes[:, 0].astype(int)})
        rows = np.column_stack([to_corners(photo.detections[:, 1:5]), photo.detections[:, 5]])
        predictions.append(np.empty(classes, dtype=object))
        for class_id in range(classes):
            predictions[-1][class_id] = rows[photo.detections[:, 0] == class_id]
    return -get_label_quality_scores(labels, predictions, verbose=False)


def fit_weights(trials):
    """`causes.WEIGHTS` by penalised likelihood. Each trial counts as much as any other."""
    names = [(cause, name) for cause, weights in causes.WEIGHTS.items() for name in weights]
    parts, start = [], 0
    for trial in trials:
        for cause, rows, clues in causes.gather_clues(Facts.of(trial.evidence), trial.ranker.reliability):
            clues = clues | {"base": np.ones(rows.sum())}
            table = np.column_stack(
                [clues[name] if its is cause else np.zeros(rows.sum()) for its, name in names]
            )
            unfitted = sum(
                clue for name, clue in clues.items() if name != "base" and (cause, name) not in names
            )
            parts.append((start + np.flatnonzero(rows), table, unfitted))
        start += len(trial.error)
    finding, table, unfitted = map(np.concatenate, zip(*parts, strict=True))
    is_error = np.concatenate([trial.error != NO_ERROR for trial in trials])
    weight = np.concatenate([np.full(len(each.error), 200 / len(trials) / each.errors) for each in trials])

    def loss(weights):
        by_cause = np.exp(np.clip(table @ weights + unfitted, -30, 12))
        odds = np.bincount(finding, by_cause, len(is_error)) + 1e-9
        slope = (weight * (1 / (1 + odds) - is_error / odds))[finding] * by_cause @ table
        return weight @ (
            np.log1p(odds) - is_error * np.log(odds)
        ) + 0.05 * weights @ weights, slope + 0.1 * weights

    fitted = dict(
        zip(names, minimize(loss, np.zeros(len(names)), jac=True, method="L-BFGS-B").x, strict=True)
    )
    return {
        cause: {name: fitted[cause, name] for name in weights} for cause, weights in causes.WEIGHTS.items()
    }


def measure(trial, others_weights):
    queue = trial.queue()
    answered, covered = trial.queue_with_feedback()
    with mock.patch.dict(causes.WEIGHTS, others_weights):
        unfitted = trial.precision(trial.queue())
    images = map(trial.image_precision, (objectlab(trial.photos), trial.image_priorities()))
    orders = map(trial.precision, (trial.confidence_order(), queue, answered))
    return [*images, *orders, unfitted, np.mean(covered)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    shared = Path(__file__).resolve().parents[2] / "shared"
    parser.add_argument("--shared", type=Path, default=shared, help="the folder that holds data/")
    parser.add_argument("--seeds", type=int, default=20, help="plantings per set")
    parser.add_argument("--first_seed", type=int, default=FIRST_REPORTED_SEED, help="tune under 1000")
    arguments = parser.parse_args()
    data = arguments.shared / "data"
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    photos, rows = {name: load(data) for name, load in SETS.items()}, []
    tuning = {
        name: [Trial(PLANTINGS[label].plant(photos[name], seed)) for label in FITTED_TO for seed in range(6)]
        for name in SETS
    }
    for name in SETS:
        weights = fit_weights([trial for other in SETS if other != name for trial in tuning[other]])
        for label, planting in PLANTINGS.items():
            results = [measure(Trial(planting.plant(photos[name], seed)), weights) for seed in seeds]
            *precisions, covered = np.mean(results, axis=0)
            rows.append([name, label, *precisions, f"{covered:.0%}"])
    head = [
        "images: ObjectLab",
        "queue",
        "findings: confidence",
        "queue",
        "with answers",
        "fitted on the others",
    ]
    print_table("Average precision.", ["set", "errors", *head, "range covers"], rows)


if __name__ == "__main__":
    main()
