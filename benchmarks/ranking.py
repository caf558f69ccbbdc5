"""How well the queue ranks label errors, beside cleanlab's ObjectLab and plain confidence order."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from ranking_data import NO_ERROR, Habit, Planting, bccd_voc, cartucho_map, padilla_voc, txl_pbc

from hbb2obb_gui.boxes import Boxes
from hbb2obb_gui.findings.compare import ImageBoxes, Rules, compare
from hbb2obb_gui.geometry import to_corners
from hbb2obb_gui.ranking.evidence import describe_findings, describe_outcomes
from hbb2obb_gui.ranking.ranker import SAMPLE_ROWS, Ranker, image_priorities, is_listed

SETS = {"cartucho-map": cartucho_map, "padilla-voc": padilla_voc, "txl-pbc": txl_pbc}
PLANTINGS = {
    "standard": Planting(mix=(0.25, 0.25, 0.25, 0.25), image_share=0.3),
    "other": Planting(mix=(0.04, 0.01, 0.02, 0.01), shift=(0.15, 0.4), rescale=0.25, plausible=True),
}
DROPPED_AND_RECLASSED = Planting(mix=(0.05, 0.03, 0, 0))
HABIT = Habit(share=0.3)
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
        self.photos, self.ranker = photos, Ranker.fit(np.concatenate(outcomes), rules)
        self.evidence = np.concatenate([describe_findings(each) for each in comparisons])
        self.image = np.repeat(np.arange(len(photos)), [len(each) for each in comparisons])
        self.weak = np.concatenate([each.weak for each in comparisons])
        self.confidence = np.concatenate([np.nan_to_num(each.proposals.scores) for each in comparisons])
        shown, self.errors = [], 0
        for photo, each in zip(photos, comparisons, strict=True):
            errors = map(photo.error_shown, each.box, each.subjects.rows())
            shown += [error if error == NO_ERROR else self.errors + error for error in errors]
            self.errors += photo.errors
        self.error = np.array(shown)
        self.priority = self.ranker.priority(self.evidence)
        self.listed = np.flatnonzero(is_listed(self.weak, self.ranker.log_odds(self.evidence)))

    def queue(self):
        return self.listed[np.argsort(-self.priority[self.listed], kind="stable")]

    def confidence_order(self):
        """Findings with a detection, then missed boxes, then loose matches and doubtful detections."""
        return np.lexsort((-self.confidence, self.weak))

    def queue_with_feedback(self):
        """The order in which an annotator who is always right meets the findings."""
        done, left = [], self.queue()
        while len(left):
            count = max(ANSWERS_PER_UPDATE, len(done) // 10)
            done, left = [*done, *left[:count]], left[count:]
            ranker = self.ranker.with_feedback(self.evidence[done], self.error[done] != NO_ERROR)
            left = left[np.argsort(-ranker.priority(self.evidence[left]), kind="stable")]
        return np.array(done)

    def hits(self, order):
        """Each error is found once: a second finding about it takes a place and earns nothing."""
        errors, first = np.unique(self.error[order], return_index=True)
        return np.isin(np.arange(len(order)), first[errors != NO_ERROR])

    def precision(self, order):
        return average_precision(self.hits(order), self.errors)

    def share_found(self, order, places):
        return self.hits(order)[: round(places)].sum() / self.errors

    def image_priorities(self):
        image, priority = self.image[self.listed], self.priority[self.listed]
        return image_priorities(image, priority, len(self.photos))

    def image_precision(self, scores):
        spoiled = np.array([photo.errors > 0 for photo in self.photos])
        return average_precision(spoiled[np.argsort(-scores, kind="stable")], spoiled.sum())


def average_precision(hits, total):
    """Errors that never show count as zero."""
    places = np.flatnonzero(hits) + 1
    return (np.arange(1, len(places) + 1) / places).sum() / total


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


def measure(trial):
    queue, plain = trial.queue(), trial.confidence_order()
    return {
        "objectlab": trial.image_precision(objectlab(trial.photos)),
        "images": trial.image_precision(trial.image_priorities()),
        "confidence": trial.precision(plain),
        "findings": trial.precision(queue),
        "feedback": trial.precision(trial.queue_with_feedback()),
        "confidence tenth": trial.share_found(plain, len(queue) / 10),
        "tenth": trial.share_found(queue, len(queue) / 10),
        "length": len(queue),
        "estimate": trial.priority[queue].sum(),
        "findable": trial.hits(queue).sum(),
        "errors": trial.errors,
    }


def mean_of(results):
    columns = defaultdict(list)
    for result in results:
        for name, value in result.items():
            columns[name].append(value)
    return {name: np.mean(values) for name, values in columns.items()}


def verdict(met):
    return "met" if met else "MISSED"


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells), "|")


def report(results):
    images, findings, queues = [], [], []
    for (name, planting), mean in results.items():
        gain, real = mean["findings"] - mean["confidence"], planting == "real"
        if not real:  # Nearly every image of bccd-voc has an error.
            closed = (mean["images"] - mean["objectlab"]) / (1 - mean["objectlab"])
            images.append(
                [name, planting, mean["objectlab"], mean["images"], f"{closed:.0%}", verdict(closed >= 1 / 3)]
            )
        met = verdict(gain >= (0 if real else 0.1))
        findings.append(
            [name, planting, mean["confidence"], mean["findings"], f"{gain:+.3f}", met, mean["feedback"]]
        )
        shares = [f"{mean[key]:.0%}" for key in ("confidence tenth", "tenth")]
        queues.append(
            [
                name,
                planting,
                *shares,
                *(f"{mean[key]:.0f}" for key in ("length", "errors", "findable", "estimate")),
            ]
        )
    start = ["set", "errors"]
    print_table(
        "Images, average precision. Target: a third of ObjectLab's distance to 1 closed.",
        [*start, "ObjectLab", "queue", "closed", "target"],
        images,
    )
    print_table(
        "Findings, average precision. Target: 0.10 over confidence order; on real errors, no worse.",
        [*start, "confidence", "queue", "gain", "target", "with feedback"],
        findings,
    )
    print_table(
        "Errors found in the first 10% of the queue's length, and counts.",
        [*start, "confidence", "queue", "length", "known errors", "in the queue", "estimate"],
        queues,
    )


def report_early_share(photos, seeds):
    trials = [Trial(DROPPED_AND_RECLASSED.plant(photos, seed)) for seed in seeds]
    plain = [trial.share_found(trial.confidence_order(), 1.5 * trial.errors) for trial in trials]
    ours = [trial.share_found(trial.queue(), 1.5 * trial.errors) for trial in trials]
    print_table(
        "txl-pbc, 5% dropped and 3% reclassed: errors within 1.5 × their number of findings. Target: 93%.",
        ["confidence", "queue", "worst seed", "target"],
        [
            [
                f"{np.mean(plain):.1%}",
                f"{np.mean(ours):.1%}",
                f"{min(ours):.1%}",
                verdict(np.mean(ours) >= 0.93),
            ]
        ],
    )


def report_habit(photos, seeds):
    rows = []
    for name in SETS:
        trials = [Trial(HABIT.plant(photos[name], seed)) for seed in seeds]
        orders = Trial.confidence_order, Trial.queue, Trial.queue_with_feedback
        rows.append(
            [name, *(np.mean([trial.precision(order(trial)) for trial in trials]) for order in orders)]
        )
    title = "Findings, average precision, where 30% of the commonest class is labelled as the next."
    print_table(title, ["set", "confidence", "queue", "with feedback"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    shared = Path(__file__).resolve().parents[2] / "shared"
    parser.add_argument("--shared", type=Path, default=shared, help="the folder that holds data/")
    parser.add_argument("--seeds", type=int, default=20, help="plantings per set")
    parser.add_argument("--first_seed", type=int, default=FIRST_REPORTED_SEED, help="tune under 1000")
    arguments = parser.parse_args()
    data = arguments.shared / "data"
    for name in (*SETS, "txl-pbc-predictions", "bccd-voc"):
        if not (data / name).is_dir():
            parser.error(f"{data / name} is missing: give --shared the folder that holds data/{name}")
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
    photos = {name: load(data) for name, load in SETS.items()}
    results = {
        (name, label): mean_of(measure(Trial(planting.plant(photos[name], seed))) for seed in seeds)
        for label, planting in PLANTINGS.items()
        for name in SETS
    }
    report(results | {("bccd-voc", "real"): measure(Trial(bccd_voc(data)))})
    report_early_share(photos["txl-pbc"], seeds)
    report_habit(photos, seeds)


if __name__ == "__main__":
    main()
