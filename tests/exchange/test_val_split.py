"""Where there is no val split, whole scenes are held out."""

import json
import shutil

import cv2
import numpy as np
import pytest

from tests.exchange.helpers import boxes_of, coco_text, names_in, stills
from tests.support import write_files, write_image


def clip(seed, frames, step=1):
    """Frames of a camera that pans by `step` pixels over a landscape of its own."""
    pattern = np.random.default_rng(seed).integers(0, 255, (4, 5 + frames * step // 16, 3), dtype=np.uint8)
    view = cv2.resize(pattern, None, fx=16, fy=16, interpolation=cv2.INTER_CUBIC)
    return [view[:, at * step :][:, :64] for at in range(frames)]


def dataset_of(root, pictures, classes=lambda name: [0]):
    files = {"classes.txt": "a\nb\nc\nd\n"}
    for name, picture in pictures.items():
        files[f"images/{name}.png"] = cv2.imencode(".png", picture)[1].tobytes()
        files[f"labels/{name}.txt"] = "".join(f"{each} .5 .5 .2 .2\n" for each in classes(name))
    return write_files(root, files)


@pytest.fixture
def split(cli, tmp_path):
    """Runs a command, and gives the stems in train, those in val, and the warnings."""

    def run(command, *arguments):
        shutil.rmtree(out := tmp_path / "out", ignore_errors=True)
        status, _, said = cli(
            command, *arguments, "--out", out, *(["--format=yolo"] if command == "export" else [])
        )
        assert status == 0, said
        train, val = ([name[:-4] for name in names_in(out, each)] for each in ("train", "val"))
        assert ("val: images/val" in (out / "data.yaml").read_text()) == bool(val)
        return train, val, said

    return run


def test_a_fifth_is_held_out_unless_another_share_is_given(split, cli, tmp_path):
    root = stills(tmp_path / "data", 20)
    train, val, _ = split("export", root)
    assert (len(train), len(val)) == (16, 4)
    assert split("export", shutil.copytree(root, tmp_path / "elsewhere"))[1] == val
    assert len(split("export", root, "--val", 0.35)[1]) == 7
    assert split("export", root, "--val", 0)[1] == []
    assert (
        "(train 16, val 4)" in cli("export", root, "--format=voc", "--val=.2", "--out", tmp_path / "voc")[1]
    )
    assert len((tmp_path / "voc/ImageSets/Main/val.txt").read_text().split()) == 4


@pytest.mark.parametrize("step", [1, 4])  # At 4, no two frames are near-identical.
def test_clips_stay_whole_though_their_frames_are_numbered_through(split, tmp_path, step):
    frames = [frame for seed in range(5) for frame in clip(seed, 12, step)]
    _, val, said = split(
        "export", dataset_of(tmp_path / "data", {f"{n:02}": f for n, f in enumerate(frames)})
    )
    assert len(val) == 12 and len({int(name) // 12 for name in val}) == 1 and "stretches" not in said


def test_near_identical_images_stay_together_whatever_their_names(split, tmp_path):
    pictures = {f"{'abc'[at]}{seed}": frame for seed in range(10) for at, frame in enumerate(clip(seed, 3))}
    _, val, _ = split("export", dataset_of(tmp_path / "data", pictures))
    assert len(val) == 6 and len({name[1:] for name in val}) == 2


@pytest.mark.parametrize("pattern", ["p{}_jpg.rf.{}", "v{}_mp4-{}_jpg.rf.0a"])
def test_roboflows_copies_and_frames_stay_together_however_they_look(split, tmp_path, pattern):
    pictures = {pattern.format(n // 3, n): clip(n, 1)[0] for n in range(30)}
    _, val, _ = split("export", dataset_of(tmp_path / "data", pictures))
    assert len(val) == 6 and len({name[:2] for name in val}) == 2


def test_of_two_clips_the_shorter_is_held_out_whole(split, tmp_path):
    pictures = {f"{seed}_{n}": frame for seed in (0, 1) for n, frame in enumerate(clip(seed, 20 + 10 * seed))}
    root = dataset_of(tmp_path / "data", pictures, lambda name: [0] * (9 if name[0] == "0" else 1))
    assert [name[0] for name in split("export", root)[1]] == ["0"] * 20


def test_one_clip_gives_its_end_and_says_so(split, tmp_path):
    root = dataset_of(tmp_path / "data", dict(enumerate(clip(0, 50))))
    _, val, said = split("export", root)
    assert val == [str(n) for n in range(40, 50)] and "1 scene was cut into stretches" in said


def test_every_class_is_in_train_and_in_val_where_it_can_be(split, tmp_path):
    rare = {3: [1], 9: [1, 2], 17: [2], 5: [3]}
    root = dataset_of(tmp_path / "data", {n: clip(n, 1)[0] for n in range(20)}, lambda n: rare.get(n, [0]))
    train, val, said = split("export", root)
    classes = [{each for name in side for each in rare.get(int(name), [0])} for side in (train, val)]
    assert classes == [{0, 1, 2, 3}, {0, 1, 2}] and len(val) == 4 and "to be in val too: d." in said


@pytest.mark.parametrize("frames", [clip(0, 1), clip(0, 6), clip(0, 1) * 30], ids=["one", "alike", "copies"])
def test_too_little_to_hold_out_is_said_in_data_yaml_too(split, tmp_path, frames):
    train, _, said = split("export", dataset_of(tmp_path / "data", dict(enumerate(frames))))
    assert len(train) == len(frames) and "too few" in said and "names the train images" in said
    assert (tmp_path / "out/data.yaml").read_text().startswith("# There is no val split")


def test_a_val_that_is_the_train_folder_or_unlabelled_is_no_val_and_test_stays(split, tmp_path):
    root = write_files(
        stills(tmp_path / "data", 10), {"data.yaml": "train: images\nval: images\nnames: [cat]"}
    )
    assert len(split("export", root / "data.yaml")[1]) == 2
    (root / "data.yaml").unlink()
    for kind in ("val", "test"):
        write_image(root / f"images/{kind}/{kind}.jpg", seed=len(kind) + 50)
    write_files(root, {"labels/test/test.txt": "0 .5 .5 .2 .2"})
    train, val, _ = split("export", root)
    assert (len(train), len(val), names_in(tmp_path / "out", "test")) == (8, 2, ["test.jpg"])


def test_a_merge_keeps_a_stated_split_and_puts_copies_of_its_images_on_their_side(split, tmp_path):
    stated = dataset_of(tmp_path / "A", {"train/t": clip(50, 1)[0], "val/v": clip(51, 1)[0]})
    pictures = {n: clip(n, 1)[0] for n in range(10)} | {"like_t": clip(50, 1)[0], "like_v": clip(51, 1)[0]}
    unsplit = dataset_of(tmp_path / "B", pictures)
    train, val, _ = split("merge", stated, unsplit)
    assert {"t", "like_t"} < set(train) and {"v", "like_v"} < set(val) and len(val) == 4
    assert split("merge", unsplit, stated)[1] == val


def test_an_import_is_split_the_same_in_any_order_of_its_file(split, tmp_path):
    names = [f"{number}.jpg" for number in range(10)]
    document = json.loads(coco_text(names, [{"image_id": number} for number in range(1, 11)]))
    root = write_files(tmp_path / "coco", dict.fromkeys(names) | {"x.json": json.dumps(document)})
    _, val, _ = split("import", root)
    document["images"].reverse()
    assert len(val) == 2 and split("import", write_files(root, {"x.json": json.dumps(document)}))[1] == val


def test_a_real_clip_from_a_moving_car_is_cut_in_few_places(split, shared_copy, tmp_path):
    root = shared_copy("kitti-track-0000")
    for path in sorted(root.glob("*/0*")):
        if int(path.stem) % 3:
            path.unlink()
    train, val, _ = split("export", root, "--map_path", "names.txt")
    in_val = np.isin(sorted(train + val), val)
    assert 0.15 < in_val.mean() < 0.3 and np.count_nonzero(np.diff(in_val)) <= 4
    boxes = boxes_of(tmp_path / "out")
    assert [len({box[0] for name in side for box in boxes[f"{name}.jpg"]}) for side in (train, val)] == [4, 4]


def test_a_merge_puts_a_copy_on_its_originals_side_where_the_stated_split_parts_a_scene(split, tmp_path):
    frames = clip(7, 40, step=3)
    sides = {f"{'val' if at >= 30 else 'train'}/f{at:02}": each for at, each in enumerate(frames)}
    copies = dataset_of(tmp_path / "B", {f"copy{at:02}": frames[at] for at in (2, 38)})
    train, val, _ = split("merge", dataset_of(tmp_path / "A", sides), copies)
    assert "copy02" in train and "copy38" in val
