"""Importing a video. In its frame n, from 0, a white square of 16 pixels has its left edge at 8n."""

import json

import numpy as np
import pytest
from PIL import Image

from hbb2obb_gui.core.errors import Cancelled, InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.review.opening import Request
from hbb2obb_gui.tasks.exchange import importing
from hbb2obb_gui.tasks.options import ImportOptions
from hbb2obb_gui.ui.dialogs.exchange import ImportDialog
from hbb2obb_gui.ui.shell.opener import open_or_recognise
from tests.exchange.helpers import import_dataset
from tests.support import write_files

av = pytest.importorskip("av")
SIZE, FRAMES = (128, 64), range(10)


def write_video(path, rotation=0):
    noise = np.random.default_rng(0)
    with (
        path.open("w+b") as file,
        av.open(file, "w", {"mkv": "matroska"}.get(path.suffix[1:], path.suffix[1:])) as video,
    ):
        stream = video.add_stream("mpeg4", 10, width=SIZE[0], height=SIZE[1])
        if rotation:
            stream.set_display_rotation(rotation)
        for n in FRAMES:
            pixels = noise.integers(0, 60, (*SIZE[::-1], 3), np.uint8)
            pixels[8:24, 8 * n : 8 * n + 16] = 255
            video.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        video.mux(stream.encode())
    return path


def square_in(path):
    return Image.open(path).convert("L").point(lambda value: 255 * (value > 160)).getbbox()


def each_frame(text):
    return "".join(text.format(n=n, next=n + 1, x1=8 * n, x2=8 * n + 16) for n in FRAMES)


BOXES = each_frame('<box frame="{n}" outside="0" keyframe="1" xtl="{x1}" ytl="8" xbr="{x2}" ybr="24"/>')
COCO = {
    "images": [{"id": n, "file_name": f"clip/{n + 1:06}.jpg"} for n in FRAMES],
    "annotations": [
        {"id": n, "image_id": n, "category_id": 1, "bbox": [8 * n, 8, 16, 16], "instance_id": 7}
        for n in FRAMES
    ],
    "categories": [{"id": 1, "name": "Van"}],
}
LABELS = {
    "clip.txt": {"clip.txt": each_frame("{next},7,{x1},8,16,16,1,1,1\n"), "labels.txt": "Van\n"},
    "0000.txt": {"0000.txt": each_frame("{n} 7 Van 0 0 -1 {x1} 8 {x2} 24 1 1 1 1 1 1 1\n")},
    "cvat.xml": {"cvat.xml": f'<annotations><track id="7" label="Van">{BOXES}</track></annotations>'},
    "table.csv": {
        "table.csv": "filename,class,xmin,ymin,xmax,ymax,track_id\n"
        + each_frame("{next}.jpg,Van,{x1},8,{x2},24,7\n")
    },
    "coco.json": {"coco.json": json.dumps(COCO)},
    "yolo": {f"yolo/labels/train/frame_{n:06}.txt": f"0 {8 * n + 8} 16 16 16 7\n" for n in FRAMES}
    | {"yolo/obj.names": "Van\n"},
}


@pytest.mark.parametrize("labels", LABELS)
def test_every_third_frame_keeps_its_number_and_its_own_box(tmp_path, labels):
    write_files(tmp_path / "in", LABELS[labels])
    import_dataset(
        write_video(tmp_path / "clip.mp4"), tmp_path / "out", labels=tmp_path / "in" / labels, every=3
    )
    dataset = open_dataset(tmp_path / "out")
    images = list(dataset.iter_images())
    assert [image[-10:] for image in images] == ["000001.jpg", "000004.jpg", "000007.jpg", "000010.jpg"]
    for image in images:
        (box,) = dataset.read_labels(image).boxes(SIZE)
        assert tuple(box.corners) == square_in(dataset.image_path(image))
        assert (box.track, dataset.names.label(box.class_id)) == (7, "Van")


def test_a_phones_video_is_turned_upright_whatever_its_name(tmp_path):
    import_dataset(write_video(tmp_path / "été %03d.mp4", rotation=-90), tmp_path / "out")
    assert square_in(tmp_path / "out/images/000001.jpg") == (40, 0, 56, 16)


@pytest.mark.parametrize("suffix", ["mp4", "avi", "mkv"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_video_that_is_cut_short_is_refused(tmp_path, capfd, suffix, share):
    whole = write_video(video := tmp_path / f"clip.{suffix}").read_bytes()
    video.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=r"clip\.\w+ (is cut short|is empty|has no frames)"):
        import_dataset(video, tmp_path / "out")
    assert (list(tmp_path.iterdir()), capfd.readouterr().err) == ([video], "")


def test_a_playlist_is_no_video(tmp_path):
    write_video(tmp_path / "real.mp4")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(InputError, match="no video"):
        import_dataset(tmp_path / "list.mp4", tmp_path / "out")


def test_a_cancelled_import_leaves_nothing(tmp_path):
    video, steps = write_video(tmp_path / "clip.mp4"), []
    progress = Progress(steps.append, cancelled=lambda: any(each.done == 5 for each in steps))
    with pytest.raises(Cancelled):
        importing.import_dataset(ImportOptions(source=video, out=tmp_path / "out"), progress)
    assert (str(steps[-1]), list(tmp_path.iterdir())) == ("Writing frames: 5 of 10", [video])


@pytest.mark.parametrize("way", ["", "clip.mp4"])
def test_opening_a_video_says_to_import_it(tmp_path, way):
    write_video(tmp_path / "clip.mp4")
    with pytest.raises(InputError, match=r"frames.*hbb2obb-review import"):
        open_dataset(tmp_path / way)


def test_the_window_offers_to_import_a_video(tmp_path):
    video = write_video(tmp_path / "clip.mp4")
    assert open_or_recognise(Request(video)) == (video, "video")


def test_the_dialog_imports_a_video(qtbot, tmp_path):
    qtbot.addWidget(dialog := ImportDialog(None, write_video(tmp_path / "clip.mp4")))
    dialog.show()
    assert dialog.fields["labels"].isVisible() and not dialog.fields["images"].isVisible()
    dialog.fields["every"].setValue(5)
    dialog.accept_button.click()
    qtbot.waitUntil(dialog.open_button.isVisible, timeout=20_000)
    assert len(list(open_dataset(tmp_path / "clip-frames").iter_images())) == 2


def test_mots_flags_and_visibility_are_kept(tmp_path):
    rows = "1,3,-4,8,16,16,1,1,0.25\n1,4,60,8,16,16,0,7,1\n"
    labels = write_files(tmp_path / "in", {"gt.txt": rows}) / "gt.txt"
    import_dataset(write_video(tmp_path / "clip.mp4"), tmp_path / "out", labels=labels)
    assert (tmp_path / "out/gt/gt.txt").read_text() == rows
