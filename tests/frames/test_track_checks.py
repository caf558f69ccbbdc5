"""What the frames around an image show of its labels, and how findings join into series."""

import numpy as np
import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.core.boxes import Boxes
from hbb2obb_gui.core.clips import STILL, Clip, carried
from hbb2obb_gui.findings.tracks.blocks import BLOCK_FRAMES
from hbb2obb_gui.findings.tracks.faults import find_faults
from hbb2obb_gui.findings.tracks.linking import link
from hbb2obb_gui.findings.tracks.sightings import Sightings, Stretch
from hbb2obb_gui.review.index.index import FindingIndex, Framed
from tests.support import write_image

SIZE = (1000, 600)
CAR, VAN = 0, 1


def name(frame):
    return f"images/{frame:03}.png"


def walker(frames, y=100, class_id=CAR, speed=3, start=50):
    return {frame: [class_id, start + speed * frame, y, 40, 60] for frame in frames}


def write_clip(root, count, labels, detections=()):
    """`labels` and `detections` have a dict for each object, from its frames to its rows."""
    for folder, objects in (("labels_hbb", labels), ("predictions", detections)):
        (root / folder).mkdir(parents=True, exist_ok=True)
        for frame in range(count):
            rows = (" ".join(map(str, each[frame])) + "\n" for each in objects if frame in each)
            (root / folder / f"{frame:03}.txt").write_text("".join(rows))
    for frame in range(count):
        write_image(root / name(frame), SIZE)
    (root / "names.txt").write_text("Car\nVan\n")
    source = {"predictions": root / "predictions"} if detections else {"model": "none"}
    return open_review(root, frames="yes", **source)


def detected(rows, confidence=0.9):
    return {frame: [*row, confidence] for frame, row in rows.items()}


def told(findings):
    return sorted((each.kind, int(each.image[-7:-4])) for each in findings)


def test_a_gap_a_jump_and_a_flicker_are_found_and_mended(tmp_path):
    truth = walker(range(30))
    planted = {frame: list(row) for frame, row in truth.items() if frame != 7}
    planted[15][2] += 25
    planted[22][0] = VAN
    with write_clip(tmp_path, 30, [planted, walker(range(30), y=300)]) as review:
        assert told(review.findings()) == [("flicker", 22), ("gap", 7), ("jump", 15)]
        assert review.findings(name(7))[0].box == (71, 100, 40, 60)
        while finding := review.next():
            review.accept(finding)
        for frame in (7, 15, 22):
            assert [CAR, *truth[frame][1:]] in [
                [each.class_id, *each.box] for each in review.boxes(name(frame))
            ]


def test_turns_stops_and_objects_that_come_and_go_are_no_faults(tmp_path):
    turning = {frame: [CAR, 300 + 12 * abs(frame - 15), 100, 40, 60] for frame in range(40)}
    stopping = {frame: [CAR, 100 + 12 * min(frame, 20), 300, 40, 60] for frame in range(40)}
    light = {frame: [int(frame >= 20), 800, 500, 20, 50] for frame in range(40)}
    with write_clip(tmp_path, 40, [turning, stopping, light, walker(range(10, 25), y=450)]) as review:
        assert review.findings() == []


def test_a_time_lapse_of_other_objects_in_each_frame_has_no_faults(tmp_path):
    random = np.random.default_rng(0)
    rows = np.column_stack(
        [random.integers(0, 2, 900), random.uniform(50, 550, (900, 2)), random.uniform(50, 80, (900, 2))]
    )
    objects = [
        dict(enumerate(f"{row[0]:.0f} {' '.join(map(str, row[1:]))}".split() for row in each))
        for each in np.split(rows, 30)
    ]
    with write_clip(tmp_path, 30, objects) as review:
        assert [each for each in review.findings() if each.kind != "duplicate" and each.priority > 0.15] == []


def test_other_objects_in_the_same_places_are_no_faults(tmp_path):
    random = np.random.default_rng(0)
    bays = [
        {
            frame: [random.integers(2), 100 + 80 * bay, 300, 50, 90]
            for frame in range(30)
            if random.random() < 0.7
        }
        for bay in range(9)
    ]
    with write_clip(tmp_path, 30, bays) as review:
        assert review.findings() == []


def test_an_object_that_is_hidden_for_thirty_frames_is_one_question(tmp_path):
    with write_clip(tmp_path, 60, [walker([*range(15), *range(45, 60)])]) as review:
        series = review.series(review.next())
        assert told(series) == [("gap", frame) for frame in range(15, 45)]
        review.reject(series)
        assert review.next() is None
        assert len(review._review.index.answers.teaching()[1]) == 1
    with open_review(tmp_path) as review:
        assert review.next() is None
        assert len(review._review.index.answers.teaching()[1]) == 1


def test_a_series_spans_blocks_and_keeps_objects_apart(tmp_path):
    count = 2 * BLOCK_FRAMES + 20
    holes = [5, BLOCK_FRAMES - 1, BLOCK_FRAMES, 2 * BLOCK_FRAMES + 3]
    holed = walker(sorted(set(range(count)) - set(holes)))
    # These two cross each other.
    unlabelled = walker(range(count), y=300), walker(range(count), y=310, speed=-3, start=700)
    with write_clip(tmp_path, count, [holed], [detected(each) for each in (holed, *unlabelled)]) as review:
        assert told(review.series(_of_kind(review, 5, "gap"))) == [("gap", each) for each in holes]
        for finding in (each for each in review.findings(name(0)) if each.kind == "extra"):
            series = review.series(finding)
            assert {each.box[1] for each in series} == {finding.box[1]}
            assert len(series) > count - 8  # Where they overlap, one detection stands for both.
        assert review._review.index.queue_length == 3
        numbers = [each["series"] for each in review.report()["findings"]]
        assert sorted(set(numbers)) == [1, 2, 3]


def _of_kind(review, frame, kind):
    (finding,) = (each for each in review.findings(name(frame)) if each.kind == kind)
    return finding


def test_the_track_and_the_detector_ask_one_question_of_an_object(tmp_path):
    truth = walker(range(30), class_id=VAN)
    planted = {frame: list(row) for frame, row in truth.items() if frame != 7}
    planted[15][2] += 55
    planted[22][0] = CAR
    with write_clip(tmp_path, 30, [planted], [detected(truth)]) as review:
        assert told(review.findings()) == [("conflict", 22), ("extra", 7), ("jump", 15)]
        assert "the frames around it suggest so too" in review.findings(name(22))[0].reason


def test_a_box_that_the_detector_bears_out_is_no_likely_jump(tmp_path):
    hopping = walker(range(30))
    hopping[15][2] += 20
    with write_clip(tmp_path, 30, [hopping], [detected(hopping)]) as review:
        assert [(each["kind"], each["weak"]) for each in review.report()["findings"]] == [("jump", True)]
    with open_review(tmp_path, model="none") as review:
        assert [(each["kind"], each["weak"]) for each in review.report()["findings"]] == [("jump", False)]


def test_an_extra_in_many_frames_goes_before_a_surer_one_in_a_single_frame(tmp_path):
    labelled = walker(range(30))
    extras = detected(walker(range(30), y=300), 0.8), detected(walker([12], y=500), 0.85)
    with write_clip(tmp_path, 30, [labelled], [detected(labelled), *extras]) as review:
        assert review.next().box[1] == 300
        blip = review.findings()[-1]
        assert (blip.box[1], review.series(blip)) == (500, [blip])


def test_an_edit_changes_its_neighbours_findings_as_a_new_launch_would(tmp_path):
    count = BLOCK_FRAMES + 30
    with write_clip(tmp_path, count, [walker(range(BLOCK_FRAMES - 3))]) as review:
        review.add(name(BLOCK_FRAMES + 2), CAR, walker([BLOCK_FRAMES + 2])[BLOCK_FRAMES + 2][1:])
        gaps = [("gap", frame) for frame in range(BLOCK_FRAMES - 3, BLOCK_FRAMES + 2)]
        assert told(review.series(review.next())) == gaps
        review.undo()
        assert review.next() is None
        review.redo()
        assert told(review.findings()) == gaps
    with open_review(tmp_path) as review:
        assert told(review.findings()) == gaps
        (tmp_path / "labels_hbb" / f"{BLOCK_FRAMES + 2:03}.txt").write_text("")  # By another program.
        assert review.findings() == []


def test_a_step_in_many_frames_updates_their_neighbours_before_the_next_question(tmp_path):
    seen = detected(walker([*range(10), *range(20, 30)]))
    with write_clip(tmp_path, 30, [], [seen]) as review:
        review.accept(review.series(review.next()))
        index = review._review.index  # The window asks it at once.
        assert told(index.series(_first(index, "gap"))) == [("gap", frame) for frame in range(10, 20)]


def _first(index, kind):
    return next(each for each in index.queue() if each.kind == kind)


def test_a_deleted_box_is_not_asked_for_again(tmp_path):
    with write_clip(tmp_path, 20, [walker(range(20))]) as review:
        review.delete(review.boxes(name(9))[0])
        assert review.findings() == []


@pytest.mark.parametrize("swapped", [range(12, 30), range(12, 13), range(12, 20)])
def test_two_ids_that_swap_are_one_finding(tmp_path, swapped):
    objects = walker(range(30)), walker(range(30), y=120, speed=-6, start=200)
    with_ids = [
        {frame: [*row, 7 + (number + (frame in swapped)) % 2] for frame, row in each.items()}
        for number, each in enumerate(objects)
    ]
    with write_clip(tmp_path, 30, with_ids) as review:
        assert told(review.findings()) == [("swap", 12)]
        review.accept(review.next())
        assert review.findings() == []
    for file in (tmp_path / "labels_hbb").iterdir():
        assert [line.split()[-1] for line in file.read_text().splitlines()] == ["7", "8"]


def test_mending_a_swap_stops_where_the_ids_swap_back_unseen(tmp_path):
    objects = walker(range(40)), walker(set(range(40)) - {20}, y=300)
    with_ids = [
        {frame: [*row, 7 + (number + (10 <= frame < 20)) % 2] for frame, row in each.items()}
        for number, each in enumerate(objects)
    ]
    with write_clip(tmp_path, 40, with_ids) as review:
        swap = _of_kind(review, 10, "swap")
        nudged = tmp_path / "labels_hbb" / "015.txt"  # By another program.
        nudged.write_text(nudged.read_text().replace(" 100 ", " 101 "))
        review.accept(swap)
    for file in (tmp_path / "labels_hbb").iterdir():
        assert [line.split()[-1] for line in file.read_text().splitlines()] in (["7", "8"], ["7"])


def test_frames_that_nobody_has_labelled_have_no_gaps(tmp_path):
    objects = [
        {frame: [*row, number] for frame, row in walker(range(0, 60, 5), y=100 * number).items()}
        for number in (2, 3)
    ]
    del objects[0][25]
    write_clip(tmp_path, 60, objects).close()
    for file in (tmp_path / "labels_hbb").iterdir():
        if not file.read_text():
            file.unlink()
    with open_review(tmp_path) as review:
        assert told(review.findings()) == [("gap", 25)]


def test_filling_gaps_doubles_no_box_between_them(tmp_path):
    planted = walker(set(range(20)) - {9, 11})
    planted[10][2] += 45
    with write_clip(tmp_path, 20, [planted]) as review:
        review.accept(review.series(_of_kind(review, 9, "gap")))
        assert [len(review.boxes(name(frame))) for frame in (9, 10, 11)] == [1, 1, 1]


def test_series_are_the_same_in_whatever_order_detections_arrive(tmp_path):
    random = np.random.default_rng(0)
    crowd = [walker(range(60), y=100 + 25 * at, speed=random.uniform(-8, 8), start=500) for at in range(6)]
    detections = [
        detected({frame: row for frame, row in each.items() if random.random() < 0.7}) for each in crowd
    ]
    with write_clip(tmp_path, 60, [], detections) as review:
        whole, index = {frozenset(review.series(each)) for each in review.findings()}, FindingIndex()
        index.add_images(review._review.index.images)
        index.take(Framed(review._review.comparer.sequences))
        for image in random.permutation(index.images).tolist():
            index.put_compared(review._review.as_seen(image))
            index.number_series()
        assert {frozenset(index.series(each)) for each in index.queue()} == whole


def test_a_new_id_is_none_that_another_program_has_given_meanwhile(tmp_path):
    with write_clip(tmp_path, 12, [{frame: [*row, 7] for frame, row in walker(range(12)).items()}]) as review:
        review.add(name(0), CAR, (500, 300, 40, 40))
        with (tmp_path / "labels_hbb" / "011.txt").open("a") as file:
            file.write("1 800 500 50 50 9\n")
        review.findings()
        review.add(name(5), CAR, (100, 500, 40, 40))
    assert (tmp_path / "labels_hbb" / "005.txt").read_text().split()[-1] == "10"


def test_interpolating_takes_neither_a_neighbour_s_id_nor_its_boxes(tmp_path):
    keyframes = {frame: [*row, 3] for frame, row in walker([5, 65, 125]).items()}
    neighbour = {frame: [*row, 5] for frame, row in walker([*range(4), *range(20, 34)], y=125).items()}
    with write_clip(tmp_path, 126, [keyframes, neighbour]) as review:
        assert review.interpolate(review.boxes(name(5))[0], review.boxes(name(65))[0], move=True) == 59
        assert len(review.track(review.boxes(name(5))[0])) == 62
        assert review.boxes(name(25))[0].box == tuple(neighbour[25][1:5])


def test_numbers_that_follow_no_object_are_not_taken_for_track_ids(tmp_path):
    random = np.random.default_rng(0)
    numbers = [random.permutation(4) + 2 for _ in range(30)]
    objects = [
        {frame: [*row, numbers[frame][at]] for frame, row in walker(range(30), 100 * at + 100).items()}
        for at in range(4)
    ]
    with write_clip(tmp_path, 30, objects) as review:
        assert review.findings() == []


def test_a_false_alarm_that_stays_is_dismissed_once_also_for_later_detections(tmp_path):
    labelled, passing = walker(range(90)), walker(range(80, 90), y=400, start=300)
    post = detected(walker([*range(5), 60, 61], y=400, speed=0, start=900))
    with write_clip(tmp_path, 90, [labelled], [detected(labelled), post]) as review:
        series = review.series(review.next())
        assert len(series) == 7
        review.reject(series)
    post |= detected(walker(range(70, 90), y=401, speed=0, start=902))
    with write_clip(tmp_path, 90, [labelled], [detected(labelled), post, detected(passing)]) as review:
        assert told(review.findings()) == [("extra", frame) for frame in passing]
        assert sum(each["decision"] == "reject" for each in review.report()["findings"]) == 7
        review.remove_region(name(0), *review.regions(name(0)))
        assert len(review.findings()) == len(passing) + 20


def test_a_part_of_a_series_dismisses_no_other_frame(tmp_path):
    labelled, post = walker(range(12)), detected(walker(range(12), y=400, speed=0))
    with write_clip(tmp_path, 12, [labelled], [detected(labelled), post]) as review:
        review.reject(review.series(review.next())[:8])
        assert told(review.findings()) == [("extra", frame) for frame in range(8, 12)]


def test_a_region_holds_for_its_sequence_until_it_is_undone_and_travels_with_a_package(tmp_path, cli):
    root, labelled = tmp_path / "data", walker(range(20))
    holed = walker(set(range(20)) - {9}, y=500)
    with write_clip(
        root, 20, [labelled, holed], [detected(each) for each in (labelled, holed, walker(range(20), y=400))]
    ) as review:
        review.flag(_of_kind(review, 2, "extra"))
        review.ignore_region(name(3), (100, 450, 200, 200))
        assert (review.next(), told(review.findings(flagged=True))) == (None, [("extra", 2)])
        review.undo()
        review.undo()
        assert len(review.series(review.findings(name(19))[0])) == 20
    assert cli("split", root, "--among", "ann,bo", "--out", tmp_path / "out")[0] == 0
    package = next(tmp_path.glob("out/*/images/000.png")).parents[1]
    with open_review(package) as review:
        review.ignore_region(name(0), (100, 450, 200, 200))
    assert cli("collect", root, package)[0] == 0
    with open_review(root) as review:
        assert (review.findings(), review.regions(name(19))) == ([], [(100, 450, 200, 200)])
    assert cli("split", root, "--among", "cy,di", "--out", tmp_path / "again")[0] == 0
    for package in (tmp_path / "again").iterdir():
        with open_review(package) as review:
            assert review.findings() == []


@pytest.mark.parametrize("seed", range(20))
def test_links_join_each_object_under_a_shaking_camera(seed):
    random, count, objects = np.random.default_rng(seed), 40, 6
    shake = random.normal(0, 30, (count, 2)) @ (1, 1j)
    motions = np.column_stack([np.exp(random.normal(0, 0.01, (count, 2)) @ (1, 1j)), shake])
    clip = Clip(
        [""] * count, np.cumsum(random.integers(1, 3, count)).astype(float), np.vstack([STILL, motions[1:]])
    )
    stretch = Stretch.of(clip, range(count))
    frame, track = np.divmod(np.arange(count * objects), objects)
    speed = random.uniform(-4, 4, objects)[track]
    bounds = np.column_stack(
        [2000 + speed * clip.times[frame], 2000 + 100 * track, np.full((len(frame), 2), 50)]
    )
    kept = (random.random(len(frame)) > 0.1) | (frame < 2) | (frame >= count - 2)
    filmed = carried(bounds, stretch.poses[frame])
    seen = Sightings(stretch, Boxes(0 * frame, filmed, np.zeros(len(frame)))[kept], frame[kept])
    linked = link(seen)
    assert np.array_equal(linked.chains.track, track[kept])
    gaps = Boxes.joined([each.suggestions for each in find_faults(seen, linked, (9000, 9000))])
    assert np.sort(gaps.bounds, axis=0) == pytest.approx(np.sort(filmed[~kept], axis=0), abs=0.02)


@pytest.mark.parametrize("seed", range(20))
def test_any_boxes_give_chains_that_go_forward_one_box_a_frame(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(1, 150))
    frame = np.sort(random.integers(0, random.integers(1, 50), count))
    bounds = random.uniform(1, 60, (count, 4)) * random.choice(
        [1, 1e-4, 1e9], (count, 1), p=(0.9, 0.05, 0.05)
    )
    ids = random.integers(-1, 4, count) if seed % 2 else None
    stretch = Stretch(np.arange(50.0), np.tile(STILL, (50, 1)), np.arange(50))
    seen = Sightings(stretch, Boxes(random.integers(0, 2, count), bounds, np.zeros(count), None, ids), frame)
    linked = link(seen)
    first, second = linked.chains.links
    assert (frame[second] > frame[first]).all() and len(set(second)) == len(second)
    assert all(np.isfinite(each.suggestions.bounds).all() for each in find_faults(seen, linked, SIZE))
