import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.dataset.dataset import open_dataset
from hbb2obb_gui.dataset.names.choice import read_names, renamed_bytes, yaml_lines
from tests.support import write_files

NAMES = {0: "café", 1: "no", 2: "007"}
FORMS = [
    ("classes.txt", "café\nno\n007\n"),
    ("classes.txt", "\ufeffcafé \r\n\tno\r\n007\r\n\r\n"),
    ("classes.txt", "café\rno\r007"),
    ("classes.txt", "café\r\nno\r\n007".encode("utf-16")),
    ("classes.txt", "café\nno\n007\n".encode("cp1252")),
    ("classes.txt", "# ours\ncafé # hot\nno\n007\n"),
    ("classes.txt", '"café",\n"no",\n"007",\n'),
    ("classes.txt", "café, no, 007\n"),
    ("names.txt", "0 café\n1 no\n2 007\n"),
    ("names.txt", "2: 007\n0: café\n1: no\n"),
    ("obj.names", "café\n\nno\n\n007\n"),
    ("classes.yaml", "0: café # hot\n1: no\n2: 007"),
    ("classes.yaml", "# ours\n- café\n- no\n- 007\n"),
    ("classes.yaml", "names:\r\n\t0:\tcafé\r\n\t1: no\r\n\t2: '007'\r\n".encode("utf-16")),
    ("data.yaml", "train: images\nnc: 3\nnames: ['café', no, \"007\"]\n"),
    ("data.yaml", "names: [\n  café, # hot\n  no,\n  007\n]\nnc: 3\n"),
    ("data.yaml", "names: {'0': café, '1': no, '2': 007}\n"),
    ("data.yaml", "ours: &ours [café, no, 007]\nnames: *ours\n"),
    ("names.json", '{"0": "caf\\u00e9", "1": "no", "2": "007"}'),
]


def saved(tmp_path, name, content):
    return write_files(tmp_path, {name: content}) / name


@pytest.mark.parametrize(("name", "content"), FORMS)
def test_every_form_gives_the_same_names(tmp_path, name, content):
    assert read_names(saved(tmp_path, name, content)) == NAMES


def test_names_may_start_with_a_number(tmp_path):
    assert read_names(saved(tmp_path, "classes.txt", "30 km/h\n50 km/h\n")) == {0: "30 km/h", 1: "50 km/h"}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("classes.yaml", "0: car\n0: bus\n", "line 2: class 0 is named twice"),
        ("classes.yaml", "0: car\n1:\n", "line 2: class 1 has no name"),
        ("classes.yaml", "car: 0\n", "not a class id"),
        ("classes.yaml", "0:car\n1:bus\n", "with the space"),
        ("data.yaml", "nc: 1\nnames: [car\n", "not valid YAML"),
        ("data.yaml", "names:\n\t0: car\n  1: bus\n", "tabs and spaces"),
        ("data.yaml", "names: " + "[" * 600, "nested too deeply"),
        ("classes.txt", "0 0.5 0.5 0.1 0.1\n", "is a box"),
        ("classes.txt", "car\n" * 300_000, "limit of 1 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_file_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_names(saved(tmp_path, name, content))


def test_aliases_are_never_expanded(tmp_path):
    laughs = "a0: &a0 [ha, ha]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert read_names(saved(tmp_path, "data.yaml", laughs + "names: [car]\n")) == {0: "car"}
    with pytest.raises(InputError, match="plain text"):
        read_names(saved(tmp_path, "data.yaml", laughs + "names: *a60\n"))


def test_the_first_file_in_order_wins_and_disagreement_is_said(tmp_path):
    files = {
        "data.yaml": "names: [a]",
        "classes.yaml": "[b]",
        "labels/Classes.TXT": "c",
        "names.txt": "d",
        "obj.names": "e",
    }
    write_files(tmp_path, {"images/1.jpg": None, "mine.txt": "z", **files})
    assert open_dataset(tmp_path, map_path=tmp_path / "mine.txt").names.by_id == {0: "z"}
    for name, expected in zip(files, "abcde", strict=True):
        dataset = open_dataset(tmp_path)
        assert (dataset.names.by_id, dataset.names.path) == ({0: expected}, tmp_path / name)
        assert any("disagree" in notice for notice in dataset.notices) == (expected != "e")
        (tmp_path / name).unlink()
    dataset.reload_names()
    assert (dataset.names.by_id, dataset.names.path, dataset.names.label(7)) == ({}, None, "7")


@pytest.mark.parametrize(
    ("files", "names", "notice"),
    [
        ({"a.names": "a", "b.names": "b"}, {}, "Choose one with `map_path`"),
        ({"data.yaml": "names: [a", "classes.txt": "b"}, {0: "b"}, "data.yaml, line 1"),
        ({"data.yaml": "nc: 2\nnames: [a]"}, {0: "a"}, "nc: 2"),
        ({"classes.txt": "a\n\nb\nc\n"}, {0: "a", 1: "b", 2: "c"}, "line 2 is blank"),
    ],
)
def test_doubts_become_notices(tmp_path, files, names, notice):
    dataset = open_dataset(write_files(tmp_path, {"images/1.jpg": None, **files}))
    assert dataset.names.by_id == names
    assert notice in dataset.notices[0]


def test_a_named_file_must_give_names(tmp_path):
    write_files(tmp_path, {"images/1.jpg": None, "classes.txt": "a", "empty.txt": ""})
    for name in ("empty.txt", "absent.txt"):
        with pytest.raises(InputError, match=name):
            open_dataset(tmp_path, map_path=tmp_path / name)


@pytest.mark.parametrize(("name", "content"), [form for form in FORMS if "2: 007\n0" not in str(form[1])])
def test_the_same_names_give_the_same_bytes(tmp_path, name, content):
    path = saved(tmp_path, name, content)
    assert renamed_bytes(path, NAMES) == path.read_bytes()


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (
            "classes.yaml",
            "# Songdo\r\n0: Car # and vans\r\n# rare\r\n1: Bus\r\n2: Truck",
            "# Songdo\r\n# rare\r\n0: Bus\r\n1: Car # and vans\r\n2: Truck\r\n3: 'no'",
        ),
        (
            "data.yaml",
            "nc: 3 # count\nnames:\n  - Car # and vans\n  - Bus\n  - Truck\n\n# paths\ntrain: x\n",
            "nc: 4 # count\nnames:\n  - Bus\n  - Car # and vans\n  - Truck\n  - 'no'\n\n# paths\ntrain: x\n",
        ),
        (
            "data.yaml",
            "names: ['Car', 'Bus', 'Truck'] # all\nnc: 3",
            "names: ['Bus', 'Car', 'Truck', 'no'] # all\nnc: 4",
        ),
        (
            "data.yaml",
            "names: [\n  Car, # and vans\n  Bus,\n  Truck\n]\n",
            "names: [\n  Bus,\n  Car, # and vans\n  Truck,\n  'no'\n]\n",
        ),
        ("classes.txt", "\ufeffCar # and vans\r\nBus\r\nTruck", "\ufeffBus\r\nCar # and vans\r\nTruck\r\nno"),
        (
            "data.yaml",
            "train: x\nval: y",
            "train: x\nval: y\nnames:\n  0: Bus\n  1: Car\n  2: Truck\n  3: 'no'\n",
        ),
    ],
)
def test_an_edit_keeps_the_rest_and_comments_follow_their_class(tmp_path, name, old, new):
    path = saved(tmp_path, name, old)
    assert renamed_bytes(path, {0: "Bus", 1: "Car", 2: "Truck", 3: "no"}, {0: 1, 1: 0}).decode() == new
    assert path.read_bytes() == old.encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", "a\n1\nc\n"),
        ("classes.yaml", "0: a\n2: c\n"),
        ("data.yaml", "names:\n  0: a\n  1: '1'\n  2: c\n"),
    ],
)
def test_a_new_file_keeps_the_ids_across_a_gap(tmp_path, name, content):
    assert renamed_bytes(tmp_path / name, {0: "a", 2: "c"}).decode() == content
    assert not (tmp_path / name).exists()


@pytest.mark.parametrize("name", ["", " ", "two\nlines"])
def test_a_name_is_one_line_of_text(tmp_path, name):
    with pytest.raises(InputError, match="one line"):
        renamed_bytes(tmp_path / "classes.txt", {0: name})


@given(
    form=st.sampled_from(FORMS),
    names=st.lists(
        st.text("ab01 #:,'\"-[街", min_size=1, max_size=6).filter(lambda n: n == n.strip()), max_size=5
    ),
)
def test_edited_names_read_back(tmp_path, form, names):
    path, names = saved(tmp_path, *form), dict(enumerate(names))
    try:
        path.write_bytes(renamed_bytes(path, names, {0: 2, 2: 0}))
    except InputError:  # Plain text can't tell "0 a" from a numbered line, nor "a,b" from two names.
        assert path.suffix in (".txt", ".names")
        assert any(set(name) & set(",01") for name in names.values())
        return
    assert read_names(path) == names
    if path.name == "data.yaml" and "007" not in path.read_text():
        loaded = YAML(typ="safe").load(path)
        assert len(loaded["names"]) == loaded.get("nc", len(names)) == len(names)


def test_a_name_with_an_emoji_and_an_invisible_joiner_is_written_to_yaml(tmp_path):
    names, path = {0: "\U0001f9d1\u200d\U0001f692 firefighter"}, tmp_path / "data.yaml"
    path.write_bytes(renamed_bytes(path, names))
    assert read_names(path) == names


@pytest.mark.parametrize("old", ["names:\n  0: car\n", "names: [car]\n", "names: {0: 'car'}\n", None])
def test_a_trainer_reads_every_written_name_as_it_was_meant(tmp_path, old):
    """Ultralytics reads YAML 1.1, with PyYAML."""
    pyyaml = pytest.importorskip("yaml")
    odd = "<b>no no Y off ~ null 007 0x1 1_000 1e3 1.0e+3 .5 1:30 2001-01-01 = << a: - ? a?b :a *a &a !a %a"
    odd += " a,b [a] {a} a'b a\"b a\\b é 😀 .inf --- | a\u200bb"
    names = dict(enumerate([*odd.split(), "a: b", "a #b", "- a"]))
    if old:
        written = renamed_bytes(saved(tmp_path, "data.yaml", old), names)
    else:
        written = "\n".join(yaml_lines({"names": names}))
    loaded = pyyaml.safe_load(written)["names"]
    assert {class_id: loaded[class_id] for class_id in names} == names
