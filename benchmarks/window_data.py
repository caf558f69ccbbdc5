"""The datasets of window.py, made in an empty folder from the Songdo frames."""

import os
import shutil

import cv2
import numpy as np

DENSE_BOXES = 5_000
FRAME = (3840, 2160)


def frames(folder, songdo, count=None, distinct=False):
    """The frames with their labels, over and over. `distinct` ones each miss the detector's cache."""
    sources = sorted((songdo / "images").glob("*.jpg"))
    _start(folder, songdo)
    for number in range(count or len(sources)):
        source, target = sources[number % len(sources)], folder / "images" / f"{number:05}.jpg"
        if distinct or number < len(sources):
            target.write_bytes(
                _with_comment(source.read_bytes(), number) if distinct else source.read_bytes()
            )
        else:
            os.link(target.with_stem(f"{number % len(sources):05}"), target)
        shutil.copyfile(songdo / "labels_hbb" / f"{source.stem}.txt", _label_file(target))
    return folder


def predictions(folder, dataset):
    """Of the labels, a quarter are missed and a quarter get another class."""
    folder.mkdir()
    for file in (dataset / "labels_hbb").iterdir():
        rows = np.loadtxt(file, usecols=range(5))
        rows[1::4, 0] = (rows[1::4, 0] + 1) % 4
        kept = rows[np.arange(len(rows)) % 4 > 0]
        np.savetxt(folder / file.name, np.column_stack([kept, np.full(len(kept), 0.9)]), "%g")
    return folder


def dense(folder, songdo):
    """A real frame, then a crowded one, with boxes of the sizes that labelme gets."""
    frames(folder, songdo, 2)
    _scatter(folder / "images" / "00001.jpg", FRAME)
    return folder


def crowd(folder, songdo, count):
    """One frame with `count` boxes and as many detections, a tenth of them extra. Gives its arguments."""
    frames(folder, songdo, 1)
    rng, extras = np.random.default_rng(0), count // 10
    cells = rng.permutation(96 * 54)[: count + extras]
    rows = np.c_[cells % 4, cells % 96 * 40 + 20, cells // 96 * 40 + 20, rng.uniform(20, 36, (len(cells), 2))]
    np.savetxt(folder / "labels_hbb" / "00000.txt", rows[:count], "%d" + " %.2f" * 4)
    (found := folder.with_name(f"{folder.name}-found")).mkdir()
    np.savetxt(found / "00000.txt", np.c_[rows[extras:], rng.uniform(0.5, 1, count)], "%d" + " %.2f" * 5)
    return folder, "--predictions", found


def many(folder, songdo, count):
    _start(folder, songdo)
    frame = cv2.imread(str(min((songdo / "images").glob("*.jpg"))))
    content = cv2.imencode(".jpg", cv2.resize(frame, (320, 180), interpolation=cv2.INTER_AREA))[1].tobytes()
    for number in range(count):
        image = folder / "images" / f"{number:05}.jpg"
        image.write_bytes(content)
        _label_file(image).write_text("0 160 90 40 20\n")
    return folder


def orthophoto(folder, songdo, side):
    _start(folder, songdo)
    frame, image = cv2.imread(str(min((songdo / "images").glob("*.jpg")))), folder / "images" / "ortho.jpg"
    height, width = frame.shape[:2]
    pixels = cv2.copyMakeBorder(frame, 0, side - height, 0, side - width, cv2.BORDER_WRAP)
    cv2.imwrite(str(image), pixels, [cv2.IMWRITE_JPEG_QUALITY, 85])
    _scatter(image, (side, side))
    return folder


def _start(folder, songdo):
    for name in ("images", "labels_hbb"):
        (folder / name).mkdir(parents=True)
    shutil.copyfile(songdo / "classes.yaml", folder / "classes.yaml")


def _scatter(image, size):
    boxes = np.random.default_rng(0).uniform(
        (50, 50, 30, 30), (size[0] - 50, size[1] - 50, 100, 100), (DENSE_BOXES, 4)
    )
    np.savetxt(_label_file(image), np.column_stack([np.arange(DENSE_BOXES) % 4, boxes]), "%d" + " %.2f" * 4)


def _with_comment(jpeg, number):
    return jpeg[:2] + b"\xff\xfe\x00\x06" + number.to_bytes(4) + jpeg[2:]


def _label_file(image):
    return image.parent.with_name("labels_hbb") / f"{image.stem}.txt"
