"""What the tests of tables and JSON lines share. Images are 400 × 300."""

from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.images import image_size
from hbb2obb_gui.review.opening import Request, begin_review
from tests.exchange.helpers import export_dataset, import_dataset
from tests.review.reviewing import act
from tests.support import write_files

A, B, C = (f"images/{stem}.png" for stem in "abc")
EXPECTED = {
    "a.png": [("cat", 30, 40, 70, 60), ("dog", 330, 20, 390, 60)],
    "b.png": [("cat", 10, 220, 50, 280)],
}


def make(root, files, images=(A, B)):
    return write_files(root, dict.fromkeys(images) | files)


def review(root):
    """A session without predictions."""
    return begin_review(Request(root), [].append)


def contents(root, **options):
    """By image name, its split and its boxes as (class, x1, y1, x2, y2). Unlabelled images are left out."""
    dataset, found = open_dataset(root, **options), {}
    for image in dataset.iter_images():
        if dataset.label_content(image)[1] is not None:
            boxes = dataset.read_labels(image).boxes(image_size(dataset.image_path(image)))
            named = [(dataset.names.label(box.class_id), *box.corners.round(2).tolist()) for box in boxes]
            found[image.rpartition("/")[2]] = dataset.split_of(image) or "train", named
    return found


def boxes_in(root, **options):
    return {name: boxes for name, (_, boxes) in contents(root, **options).items()}


def assert_all_agree(root, out):
    """A review, an import and an export have the same boxes, classes, ids and splits."""
    import_dataset(root, out / "imported", val=0)
    export_dataset(open_dataset(root), "yolo", out / "exported", val=0)
    names = open_dataset(root).names.by_id
    for made in (out / "imported", out / "exported"):
        assert contents(made) == contents(root)
        assert names.items() <= open_dataset(made).names.by_id.items()


def check_random_edits(root, file, rng, classes):
    """Edits read back as they were made, other images stay, and taking all back gives the first bytes."""
    before = (root / file).read_bytes()
    with review(root) as session:
        images = list(session.dataset.iter_images())
        for _ in range(12):
            image = rng.choice(images)
            count, class_id = len(session.documents.get(image).boxes), rng.randrange(classes)
            bounds = (
                rng.randrange(250, 360),
                rng.randrange(40, 260),
                *(2 * rng.randrange(5, 15) for _ in "wh"),
            )
            box = rng.randrange(count or 1)
            edits = [("move", box, bounds), ("reclass", box, class_id), ("delete", box), ("delete", box)]
            act(session, image, *rng.choice([("draw", (class_id, *bounds)), *(edits if count else [])]))
            if rng.random() < 0.4:
                session.save()
        names = session.dataset.names
        wanted = {
            image.rpartition("/")[2]: sorted(
                (names.label(box.class_id), *box.corners.round(2).tolist())
                for box in session.documents.get(image).boxes
            )
            for image in images
        }
        session.save()
        found = boxes_in(root)
        assert {name: sorted(found.get(name, [])) for name in wanted} == wanted
        while session.undo():
            if rng.random() < 0.3:
                session.save()
        session.save()
    assert (root / file).read_bytes() == before
