"""Random edits by us and by another program, in every format: nobody's change vanishes unasked."""

import copy
import os
import random

import pytest

from hbb2obb_gui import open_review
from hbb2obb_gui.review.document import BothChanged, StaleChange
from tests.review.other_tool import CELLS, IMAGE, NAMES, TOOLS, A, box_in, cell_of

SEEDS = range(int(os.environ.get("SEEDS", 8)))
PLACE = {"box", "mask"}
pytestmark = [pytest.mark.parametrize("form", TOOLS), pytest.mark.parametrize("seed", SEEDS)]


@pytest.fixture
def rng(form, seed):
    return random.Random(f"{form}{seed}")


@pytest.fixture
def tool(tmp_path, form, rng):
    tool = TOOLS[form](tmp_path / "data")
    tool.make({cell: {"box": box_in(cell, rng), "class": rng.choice(NAMES)} for cell in CELLS[:9]})
    tool_edits(tool, rng, 6, renumbers=False)
    return tool


def tool_edits(tool, rng, count, renumbers=True, but=frozenset()):
    """Gives what the image holds afterwards."""
    for _ in range(count):
        state = tool.read()
        cell, word = (
            rng.choice([*sorted({*CELLS} - but), IMAGE, IMAGE]),
            rng.choice(["red", "grün", "a<b", None]),
        )
        if cell == IMAGE:
            for field in rng.sample(tool.image_details, min(1, len(tool.image_details))):
                tool.set(IMAGE, field, word)
        elif cell not in state:
            tool.set(cell, "box", box_in(cell, rng))
            tool.set(cell, "class", rng.choice(NAMES))
        else:
            left, top = state[cell]["box"][:2]
            values = {
                "box": rng.choice([box_in(cell, rng), None]),
                "class": rng.choice(NAMES),
                "mask": (left, top, left + rng.choice((30, 40)), top, left, top + 50),
            }
            field = rng.choice(["box", "class", *tool.details])
            tool.set(cell, field, values.get(field, word))
        tool.save(0)
    tool.load()
    rng.shuffle(tool.objects)
    if renumbers and rng.random() < 0.4:
        tool.renumber(rng)
    tool.save(rng.randrange(8))
    return tool.read()


def our_edits(review, state, rng, count):
    """Gives what the image should hold after each edit, starting with `state`."""
    states, ids = [state], {name: key for key, name in review._review.dataset.names.by_id.items()}
    for cell in rng.sample(CELLS, count):
        state, (left, top, width, height) = copy.deepcopy(states[-1]), box_in(cell, rng)
        place, name = (left + width / 2, top + height / 2, width, height), rng.choice(NAMES)
        box = next((each for each in review.boxes(A) if cell_of(*each.box) == cell), None)
        own, verb = state.get(cell), rng.choice(["move", "move", "set_class", "set_class", "delete"])
        if not own:
            review.add(A, ids[name], place)
            state[cell] = {"box": (left, top, width, height), "class": name}
            if any("mask" in each for each in states[0].values()):  # It gets one too: its own corners.
                state[cell]["mask"] = "corners"
        elif verb == "delete":
            review.delete(box)
            del state[cell]
        elif verb == "set_class" and name != own["class"]:
            review.set_class(box, ids[name])
            own["class"] = name
        elif verb == "move" and (left, top, width, height) != own["box"]:
            if "mask" in own:
                place, width = (left + own["box"][2] / 2, place[1], *own["box"][2:]), own["box"][2]
                shift = left - own["box"][0], top - own["box"][1]
                own["mask"] = tuple(value + shift[at % 2] for at, value in enumerate(own["mask"]))
            if (left, top, width, height) != own["box"]:
                review.move(box, place)
            own["box"] = left, top, width, height
        if state != states[-1]:
            states.append(state)
    return [without_corner_masks(each) for each in states]


def without_corner_masks(state):
    return {
        cell: {key: value for key, value in own.items() if key != "mask" or len(value) == 6}
        for cell, own in state.items()
    }


def changes(before, after):
    return {key for key in {*before, *after} if before.get(key) != after.get(key)}


def joined(base, ours, theirs):
    """One object, if we win and if they do. The two are equal where there is nothing to ask."""
    if ours == base or theirs == base:
        return (theirs if ours == base else ours,) * 2
    if ours is None or theirs is None:
        return ours, theirs
    mine, other = changes(base or {}, ours), changes(base or {}, theirs)
    clashing = mine & other
    if ours.get("box") != theirs.get("box") and mine & PLACE and other & PLACE:
        clashing |= PLACE
    return tuple(
        {key: value for key in {*ours, *theirs} if (value := (ours if key in keys else theirs).get(key))}
        for keys in (mine | clashing, mine - clashing)
    )


def outcomes(base, ours, theirs):
    """By cell. Two different boxes that are new in one cell are two objects, and are kept out of the test."""
    cells = {*base, *ours, *theirs}
    return {cell: joined(*(each.get(cell) for each in (base, ours, theirs))) for cell in cells}


def without_double_additions(tool, base, ours):
    theirs = tool.read()
    for cell in (theirs.keys() & ours.keys()) - base.keys():
        tool.set(cell, "box", ours[cell]["box"])
        tool.save(1)
    return without_corner_masks(tool.read())


def state_of(choices):
    return {cell: own for cell, own in choices.items() if own is not None}


def cell_in(clash):
    return cell_of(*(clash.before or clash.ours).box.bounds)


def test_a_save_joins_both_sides_and_asks_only_where_they_clash(tool, rng):
    base = tool.read()
    with open_review(tool.root, model="none") as review:
        ours = our_edits(review, base, rng, 7)[-1]
        tool_edits(tool, rng, 9)
        expected = outcomes(base, ours, without_double_additions(tool, base, ours))
        answers = {}
        try:
            review.save()
        except BothChanged as question:
            answers = {clash: rng.random() < 0.5 for clash in question.clashes}
            review._review.documents.sync(A, answers)
    asked = {cell_in(clash): keep_ours for clash, keep_ours in answers.items()}
    assert asked.keys() == {cell for cell, (mine, other) in expected.items() if mine != other}
    chosen = {cell: pair[not asked.get(cell, True)] for cell, pair in expected.items()}
    assert without_corner_masks(tool.read()) == state_of(chosen)


def test_undo_takes_back_our_changes_and_none_of_theirs(tool, rng):
    with open_review(tool.root, model="none") as review:
        states = our_edits(review, tool.read(), rng, 7)
        review.save()
        assert without_corner_masks(tool.read()) == states[-1]
        for before, after in zip(states[-2::-1], states[::-1], strict=False):
            tool_edits(tool, rng, 2, renumbers=not isinstance(tool, TOOLS["yolo"]))
            expected = outcomes(after, before, without_double_additions(tool, after, before))
            theirs = without_corner_masks(tool.read())
            if all(mine == other for mine, other in expected.values()):
                assert review.undo()
                theirs = state_of({cell: pair[0] for cell, pair in expected.items()})
            else:
                with pytest.raises(StaleChange, match="Can't undo"):
                    review.undo()
            review.save()
            assert without_corner_masks(tool.read()) == theirs


def test_collect_joins_both_sides_and_disputes_only_where_they_clash(tool, rng, cli, tmp_path):
    base, package = tool.read(), type(tool)(tmp_path / "out/ann")
    assert cli("split", tool.root, "--model", "none", "--among", "ann", "--out", tmp_path / "out")[0] == 0
    with open_review(package.root) as review:
        deleted = base.keys() - our_edits(review, base, rng, 6)[-1].keys()
    ours = without_corner_masks(
        tool_edits(package, rng, 5, but=deleted)
    )  # A box there would be a new object.
    tool_edits(tool, rng, 9)
    expected = outcomes(base, ours, without_double_additions(tool, base, ours))
    status, _, said = cli("collect", tool.root, package.root)
    assert status == 0, said
    for place in (tool, package):
        tool_edits(place, rng, 0)
    collected = tool.read()
    assert cli("collect", tool.root, package.root)[0] == 0 and tool.read() == collected

    asked = {IMAGE: False}
    with open_review(tool.root) as review:
        assert bool(review.report()["flags"]) == (expected[IMAGE][0] != expected[IMAGE][1])
        while disputes := [each for each in review.findings(A) if each.kind == "disputed"]:
            asked[cell := cell_of(*disputes[0].box)] = rng.random() < 0.5
            assert expected[cell][0] != expected[cell][1]
            review.pick(disputes[0], "ann") if asked[cell] else review.reject(disputes[0])
    result = without_corner_masks(tool.read())
    for cell, (mine, other) in expected.items():
        if cell in asked or mine == other:
            assert result.get(cell) == (mine if asked.get(cell) else other)
        else:  # Two boxes that are nearly the same agree, and the dataset's stays.
            assert changes(mine, other) <= PLACE and result[cell] == other
            assert sum(a != b for a, b in zip(mine["box"], other["box"], strict=True)) == 1
