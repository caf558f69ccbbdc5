"""Images with a match, a conflict, a missed box, a misplaced one and an extra each."""

from hbb2obb_gui import open_review
from tests.support import write_files

A, B = "images/a.png", "images/b.png"
LABELS = "0 50 50 40 20\n0 150 50 40 20\n1 250 50 40 20\n0 50 150 40 20\n"
FOUND = "0 50 50 40 20 0.9\n1 150 50 40 20 0.9\n0 68 150 40 20 0.9\n0 200 250 30 30 0.9\n"


def make_street(root, names="ab"):
    files = {"classes.txt": "Car\nVan\nBus\n"}
    for name in names:
        files |= {f"images/{name}.png": None, f"labels_hbb/{name}.txt": LABELS, f"found/{name}.txt": FOUND}
    return write_files(root, files)


def act(root, *steps, image=A, **options):
    """A step is a method's name, a finding's kind, and further arguments."""
    with open_review(root, **options) as review:
        for method, kind, *arguments in steps:
            found = (
                review.boxes(image)
                if kind == "matched"
                else review.findings(image) + review.findings(image, flagged=True)
            )
            getattr(review, method)(next(each for each in found if each.kind == kind), *arguments)


def report(root, **options):
    with open_review(root, **options) as review:
        return review.report()


def disputes(root, **options):
    with open_review(root, **options) as review:
        return sorted(each.reason for each in review.findings() if each.kind == "disputed")


def labels(root, name="a"):
    return (root / f"labels_hbb/{name}.txt").read_text()
