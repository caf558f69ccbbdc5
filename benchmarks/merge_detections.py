"""Time and memory of merge_detections beside hbb2obb's, on seeded random boxes."""

import argparse
import sys
import time
import timeit
import tracemalloc
from functools import partial

import numpy as np
from hbb2obb.detector import merge_detections as theirs

from hbb2obb_gui.detector import merge_detections as ours


def boxes(count, extent, huge=0):
    """Hand-drawn boxes of 20 to 80 px, and detections that jitter around nine in ten of them."""
    rng = np.random.default_rng(0)
    centres, sizes = rng.uniform(0, extent, (count, 2)), rng.uniform(20, 80, (count, 2))
    sizes[:huge] = rng.uniform(0.5, 1, (huge, 2)) * extent
    manual = np.column_stack([rng.integers(0, 4, count), centres, sizes])
    detected = np.column_stack([manual, rng.uniform(0.25, 1, count)])
    detected[:, 1:5] += rng.normal(0, 2, (count, 4))
    detected[::10, 1:3] = rng.uniform(0, extent, detected[::10, 1:3].shape)
    detected[::25, 0] = 4
    return manual, rng.permutation(detected)


def measure(merge, manual, detected, clock, repeat):
    """The report, the best time in seconds, and the peak of allocated memory in MB."""
    call = partial(merge, manual, detected)
    seconds = min(timeit.repeat(call, timer=clock, number=1, repeat=repeat))
    tracemalloc.start()
    report = call()
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return report, seconds, peak


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for a busy machine")
    clock = time.process_time if parser.parse_args().cpu_time else time.perf_counter
    cases = {
        "20": (20, 500, 0),
        "5,000": (5_000, 4_000, 0),
        "5,000, 10 of them huge": (5_000, 4_000, 10),
        "5,000, crowded into 1,000 px": (5_000, 1_000, 0),
        "50,000": (50_000, 12_000, 0),
        "50,000, 10 of them huge": (50_000, 12_000, 10),
    }
    print("| boxes on each side | ours | hbb2obb | speed-up |\n|---|---|---|---|")
    for name, case in cases.items():
        manual, detected = boxes(*case)
        repeat = 200 if case[0] < 100 else 1
        report, seconds, peak = measure(ours, manual, detected, clock, 5 * repeat)
        peer = "not run | "
        if case[0] <= 5_000:
            expected, peer_seconds, peer_peak = measure(theirs, manual, detected, clock, repeat)
            if not all(np.array_equal(value, getattr(report, key)) for key, value in vars(expected).items()):
                sys.exit(f"The reports differ for {name} boxes.")
            peer = f"{peer_seconds * 1e3:,.2f} ms, {peer_peak:,.0f} MB | {peer_seconds / seconds:,.1f}×"
        print(f"| {name} | {seconds * 1e3:,.2f} ms, {peak:,.0f} MB | {peer} |", flush=True)
    print("\nTargets: 100× for 5,000 boxes; 50,000 within 300 MB.")


if __name__ == "__main__":
    main()
