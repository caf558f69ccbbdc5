"""The targets of window.py, and its samples as rows of a Markdown table."""

from typing import NamedTuple

from numpy import median, percentile

HEADER = "| work | ours | beside | target | met |\n|---|---|---|---|---|"
FRAME_MS = 16.7
MOST_STALL_MS = 100
FLAT = 1.05
MIB_PER_GB = 1e9 / 2**20
_BESIDE_LABELME = (
    ("launch to the first image", "launch", "launch_ms", 2),
    ("next 4K image, prefetched", "next", "next_image_ms", 4),
    ("repaint with 5,000 boxes, no cache", "repaint", "repaint_dense_ms", 25),
    ("load an image with 5,000 boxes", "load", "load_5000_boxes_ms", 20),
    ("open a folder of 10,000 images", "open", "open_10000_images_ms", 10),
)


class Row(NamedTuple):
    work: str
    ours: str
    beside: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self):
        return f"| {' | '.join(self[:4])} | {'' if self.met is None else 'yes' if self.met else 'NO'} |"


def speed(ours, bare, decisions):
    yield within("first image", ours["launch"], "a bare window", bare["launch"], 3)
    yield within("D to a prefetched 4K image", ours["next"], "cv2.imread", ours["imread"], 0.25)
    times = decisions["decision"]
    yield under("a decision's repaint", median(times), FRAME_MS, f"slowest {ms(max(times))}")


def labelme(ours, peer):
    """With no peer, our figures alone."""
    for work, name, their_name, least in _BESIDE_LABELME:
        took, target = median(ours[name]), f"{least}× as fast"
        if peer:
            theirs = peer[their_name]["median"]
            beside = f"labelme {ms(theirs)}: {theirs / took:.1f}× as fast"
            yield Row(work, ms(took), beside, target, bool(theirs / took >= least))
        else:
            yield Row(work, ms(took), "labelme wasn't run", target)
    peak, theirs = median(ours["peak"]) + median(ours["child"]), peer and peer["peak_rss_real_mib"]["median"]
    beside = f"labelme {mib(theirs)}: {peak / theirs:.2f}×" if peer else "labelme wasn't run"
    yield Row(
        "peak memory with the child's own, no model",
        mib(peak),
        beside,
        "no more",
        peer and bool(peak <= theirs),
    )


def busy(ours):
    keys = ours["key"]
    beside = f"median {ms(median(keys))} of {len(keys)} keys"
    yield under("key to paint while detecting, 99th percentile", percentile(keys, 99), 50, beside)
    yield under("longest stall while converting and detecting", max(ours["stall"]), MOST_STALL_MS)


def memory(ours):
    sizes = ours["memory"]
    tenth = len(sizes) // 10
    early, late = max(sizes[tenth : 2 * tenth]), max(sizes[-tenth:])
    work = f"memory over {len(sizes) + 1:,} 4K images, most in the last tenth"
    beside = f"second tenth {mib(early)}: {late / early:.2f}×"
    yield Row(work, mib(late), beside, f"at most {FLAT}×", late / early <= FLAT)


def orthophoto(ours, side):
    name, frames = f"{side:,} × {side:,} orthophoto", ours["frame"]
    yield Row(f"{name}: first image", ms(ours["launch"][0]))
    yield under(f"{name}: pan or zoom", median(frames), FRAME_MS, f"slowest {ms(max(frames))}")
    yield fits(f"{name}: peak memory", ours["peak"][0], 3)


def within(work, ours, peer, theirs, most):
    ratio = float(median(ours) / median(theirs))
    beside = f"{peer} {ms(median(theirs))}: {ratio:.2f}×"
    return Row(work, ms(median(ours)), beside, f"at most {most}×", ratio <= most)


def under(work, took, most, beside=""):
    return Row(work, ms(took), beside, f"under {most} ms", bool(took < most))


def fits(work, mebibytes, gigabytes):
    return Row(work, mib(mebibytes), "", f"under {gigabytes} GB", mebibytes < gigabytes * MIB_PER_GB)


def ms(value):
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.1f} ms"


def mib(value):
    return f"{value:,.0f} MiB"
