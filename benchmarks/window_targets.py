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
    yield _within("first image", ours["launch"], "a bare window", bare["launch"], 3)
    yield _within("D to a prefetched 4K image", ours["next"], "cv2.imread", ours["imread"], 0.25)
    times = decisions["decision"]
    yield _under("a decision's repaint", median(times), FRAME_MS, f"slowest {_ms(max(times))}")


def labelme(ours, peer):
    """With no peer, our figures alone."""
    for work, name, their_name, least in _BESIDE_LABELME:
        took, target = median(ours[name]), f"{least}× as fast"
        if peer:
            theirs = peer[their_name]["median"]
            beside = f"labelme {_ms(theirs)}: {theirs / took:.1f}× as fast"
            yield Row(work, _ms(took), beside, target, bool(theirs / took >= least))
        else:
            yield Row(work, _ms(took), "labelme wasn't run", target)
    peak, theirs = median(ours["peak"]), peer and peer["peak_rss_real_mib"]["median"]
    beside = f"labelme {_mib(theirs)}: {peak / theirs:.2f}×" if peer else "labelme wasn't run"
    yield Row("peak memory, no model", _mib(peak), beside, "no more", peer and bool(peak <= theirs))


def busy(ours):
    keys = ours["key"]
    beside = f"median {_ms(median(keys))} of {len(keys)} keys"
    yield _under("key to paint while detecting, 99th percentile", percentile(keys, 99), 50, beside)
    yield _under("longest stall while converting and detecting", max(ours["stall"]), MOST_STALL_MS)


def memory(ours):
    sizes = ours["memory"]
    tenth = len(sizes) // 10
    early, late = max(sizes[tenth : 2 * tenth]), max(sizes[-tenth:])
    work = f"memory over {len(sizes) + 1:,} 4K images, most in the last tenth"
    beside = f"second tenth {_mib(early)}: {late / early:.2f}×"
    yield Row(work, _mib(late), beside, f"at most {FLAT}×", late / early <= FLAT)


def orthophoto(ours, side):
    name, frames = f"{side:,} × {side:,} orthophoto", ours["frame"]
    yield Row(f"{name}: first image", _ms(ours["launch"][0]))
    yield _under(f"{name}: pan or zoom", median(frames), FRAME_MS, f"slowest {_ms(max(frames))}")
    yield _fits(f"{name}: peak memory", ours["peak"][0], 3)


def scale(few, many, count):
    name = f"{count:,} images"
    yield _within(f"{name}: first image", many["launch"], "3 images", few["launch"], 2)
    yield Row(f"{name}: all compared", f"{many['surveyed'][0]:.0f} s")
    yield _under(f"{name}: longest stall", max(many["stall"]), MOST_STALL_MS)
    yield _fits(f"{name}: peak memory", many["peak"][0], 1)


def _within(work, ours, peer, theirs, most):
    ratio = float(median(ours) / median(theirs))
    beside = f"{peer} {_ms(median(theirs))}: {ratio:.2f}×"
    return Row(work, _ms(median(ours)), beside, f"at most {most}×", ratio <= most)


def _under(work, took, most, beside=""):
    return Row(work, _ms(took), beside, f"under {most} ms", bool(took < most))


def _fits(work, mebibytes, gigabytes):
    return Row(work, _mib(mebibytes), "", f"under {gigabytes} GB", mebibytes < gigabytes * MIB_PER_GB)


def _ms(value):
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.1f} ms"


def _mib(value):
    return f"{value:,.0f} MiB"
