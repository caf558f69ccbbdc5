"""How often the audit's interval covers the true rate, with errors planted on real sets' box counts."""

import argparse
from pathlib import Path

import numpy as np
from ranking_data import print_table

from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.team.audit import rate_interval

POPULATION, TRIALS = 5_000, 300
PLANTINGS = {  # The chance of any object, the share of bad images, and the chance in those.
    "one in 2,000": (0.0005, 0, 0),
    "2%, scattered": (0.02, 0, 0),
    "10%, scattered": (0.1, 0, 0),
    "half of the objects of one image in 20": (0, 0.05, 0.5),
    "1%, and one image in 50 wholly wrong": (0.01, 0.02, 1),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shared", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    data, random, rows = parser.parse_args().shared / "data", np.random.default_rng(0), []
    datasets = [Request(data / name).dataset() for name in ("txl-pbc", "aquarium", "hit-uav")]
    counts = [[len(each.read_labels(image).box_lines) for image in each.iter_images()] for each in datasets]
    for name, (anywhere, bad_share, in_bad) in PLANTINGS.items():
        for size in (30, 200):
            trials = []
            for trial in range(TRIALS):
                objects = random.choice(counts[trial % len(counts)], POPULATION)
                errors = random.binomial(
                    objects, np.where(random.random(POPULATION) < bad_share, in_bad, anywhere)
                )
                sample = random.choice(POPULATION, size, replace=False)
                low, high = rate_interval(errors[sample], objects[sample], POPULATION)
                trials.append([low <= errors.sum() / objects.sum() <= high, not errors[sample].any(), high])
            covered, empty, highs = np.array(trials).T
            when_empty = f"{covered[empty > 0].sum():.0f} of {empty.sum():.0f}"
            rows.append([name, str(size), f"{covered.mean():.1%}", when_empty, f"{np.median(highs):.1%}"])
    head = ["errors", "images", "covered", "where the sample had no error", "median upper end"]
    print_table(f"{TRIALS} samples a row, of {POPULATION:,} images.", head, rows)


if __name__ == "__main__":
    main()
