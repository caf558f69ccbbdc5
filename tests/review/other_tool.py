"""Another program, which reads and writes label files by itself, and knows nothing of ours.

It sees an image as `{cell: {field: value}}`. Each object keeps to its own cell of a grid, which tells it
from the others. The cell IMAGE has the image's own fields. Images are 400 × 300.
"""

import itertools
import json
from xml.etree import ElementTree

from tests.support import write_files

A = "images/a.png"
IMAGE = "image"
CELLS = range(12)
NAMES = ["Car", "Bus", "Van"]
NEW_IDS = itertools.count(100, 100)


def box_in(cell, rng):
    """Left, top, width and height. Any two of a cell overlap well, and most by less than IoU 0.8."""
    left, top = cell % 4 * 100 + 10, cell // 4 * 100 + 10
    return left + rng.choice((0, 9)), top + rng.choice((0, 9)), rng.choice((60, 76)), 60


def cell_of(left, top, *_):
    return int(top // 100 * 4 + left // 100)


class Tool:
    """A format's subclass parses a file into `objects` and `image`, and spells them again."""

    details = ("colour", "pose")
    image_details = ("weather",)

    def __init__(self, root):
        self.root, self.path = root, root / self.file

    def make(self, state):
        write_files(self.root, {A: None, "classes.txt": "\n".join(NAMES), self.file: self.blank})
        self.load()
        for cell, fields in state.items():
            for field, value in fields.items():
                self.set(cell, field, value)
        self.save(0)

    def read(self):
        self.load()
        state = {cell_of(*(fields := self.fields(each))["box"]): fields for each in self.objects}
        assert len(state) == len(self.objects), "an object has been doubled"
        return state | {IMAGE: {key: value for key in self.image_details if (value := self.image_field(key))}}

    def find(self, cell):
        return next((each for each in self.objects if cell_of(*self.fields(each)["box"]) == cell), None)

    def set(self, cell, field, value):
        """A new object gets its box first. None removes a field, or with `box` the object."""
        if cell == IMAGE:
            return self.set_image_field(field, value)
        if (own := self.find(cell)) is None:
            self.objects.append(own := self.new_object())
        if (field, value) == ("box", None):
            return self.objects.remove(own)
        self.set_field(own, field, value)

    def renumber(self, rng):
        names = (self.root / "classes.txt").read_text().split()
        (self.root / "classes.txt").write_text("\n".join(rng.sample(names, len(names))))


class Yolo(Tool):
    file, blank, details, image_details = "labels_hbb/a.txt", "", ("colour",), ()

    def load(self):
        self.objects, names = [], (self.root / "classes.txt").read_text().split()
        for line in self.path.read_text().splitlines() if self.path.exists() else ():
            row, _, colour = line.partition("#")
            class_id, *numbers = map(float, row.split())
            scales = (400, 300) * 2 if max(numbers) <= 1 else (1,) * 4
            xc, yc, width, height = (number * scale for number, scale in zip(numbers, scales, strict=True))
            box = tuple(round(each, 1) for each in (xc - width / 2, yc - height / 2, width, height))
            self.objects.append({"box": box, "class": names[int(class_id)], "colour": colour.strip()})

    def save(self, style):
        lines, names = [], (self.root / "classes.txt").read_text().split()
        for own in self.objects:
            left, top, width, height = own["box"]
            numbers = left + width / 2, top + height / 2, width, height
            if style % 3 == 2:
                fields = [f"{n / side:.6f}" for n, side in zip(numbers, (400, 300) * 2, strict=True)]
            else:
                fields = [f"{each:.3f}" if style % 3 else f"{each:g}" for each in numbers]
            comment = [f"# {own['colour']}"] if own.get("colour") else []
            lines.append(" \t"[style % 2].join([str(names.index(own["class"])), *fields, *comment]))
        self.path.write_text("".join(line + ("\r\n" if style > 3 else "\n") for line in lines), newline="")

    def new_object(self):
        return {}

    def fields(self, own):
        return {key: value for key, value in own.items() if value}

    def set_field(self, own, field, value):
        own[field] = value


class Json(Tool):
    def load(self):
        self.document = json.loads(self.path.read_text())
        self.objects = self.document[self.key]

    def save(self, style):
        options = [{}, {"indent": 2}, {"indent": "\t", "sort_keys": True}, {"separators": (",", ":")}]
        number = float if style > 3 else int
        self.path.write_text(
            json.dumps(json.loads(json.dumps(self.document), parse_int=number), **options[style % 4])
        )

    def details_of(self, own):
        return {key: value for key, value in own.get(self.bag, {}).items() if value}

    def set_detail(self, own, field, value):
        own.setdefault(self.bag, {})[field] = value
        if value is None:
            del own[self.bag][field]

    def image_field(self, field):
        return self.details_of(self.entry).get(field)

    def set_image_field(self, field, value):
        self.set_detail(self.entry, field, value)


class Labelme(Json):
    file, key, bag = "images/a.json", "shapes", "flags"
    blank = json.dumps({"version": "5", "flags": {}, "shapes": [], "imagePath": "a.png"})
    entry = property(lambda self: self.document)

    def new_object(self):
        return {"label": "", "points": [], "group_id": None, "shape_type": "rectangle", "flags": {}}

    def fields(self, own):
        (x1, y1), (x2, y2) = own["points"]
        return {"box": (x1, y1, x2 - x1, y2 - y1), "class": own["label"]} | self.details_of(own)

    def set_field(self, own, field, value):
        if field == "box":
            own["points"] = [[value[0], value[1]], [value[0] + value[2], value[1] + value[3]]]
        elif field == "class":
            own["label"] = value
        else:
            self.set_detail(own, field, value)


class Coco(Json):
    file, key, bag, details = (
        "annotations/instances.json",
        "annotations",
        "attributes",
        ("colour", "pose", "mask"),
    )
    categories = tuple({"id": number, "name": name} for number, name in enumerate(NAMES, 1))
    blank = json.dumps(
        {"images": [{"id": 1, "file_name": "a.png"}], "annotations": [], "categories": categories}
    )
    entry = property(lambda self: self.document["images"][0])

    def load(self):
        super().load()
        ids = [each["id"] for each in self.objects]
        assert len(set(ids)) == len(ids) and {each["image_id"] for each in self.objects} <= {self.entry["id"]}

    def new_object(self):
        its_id = next(NEW_IDS)
        return {"id": its_id, "image_id": self.entry["id"], "category_id": 0, "bbox": [], "segmentation": []}

    def fields(self, own):
        name = next(
            (each["name"] for each in self.document["categories"] if each["id"] == own["category_id"]), ""
        )
        mask = {"mask": tuple(own["segmentation"][0])} if own.get("segmentation") else {}
        return {"box": tuple(own["bbox"]), "class": name} | mask | self.details_of(own)

    def set_field(self, own, field, value):
        if field == "box":
            own["bbox"], own["area"] = list(value), value[2] * value[3]
        elif field == "class":
            own["category_id"] = next(
                each["id"] for each in self.document["categories"] if each["name"] == value
            )
        elif field == "mask":
            own["segmentation"] = [list(value)] if value else []
        else:
            self.set_detail(own, field, value)

    def renumber(self, rng):
        super().renumber(rng)
        categories = self.document["categories"]
        ids = dict(zip([each["id"] for each in categories], rng.sample(range(1, 6), 3), strict=True))
        for each in categories:
            each["id"] = ids[each["id"]]
        self.entry["id"] = rng.randrange(1, 9)
        for own, its_id in zip(self.objects, rng.sample(range(1, 14), len(self.objects)), strict=True):
            own |= {"id": its_id, "image_id": self.entry["id"], "category_id": ids[own["category_id"]]}


class Voc(Tool):
    file, details, image_details = "Annotations/a.xml", ("colour", "actions/running"), ("weather", "verified")
    blank = "<annotation><filename>a.png</filename></annotation>"
    edges = tuple(f"bndbox/{tag}" for tag in ("xmin", "ymin", "xmax", "ymax"))

    def load(self):
        self.document = ElementTree.parse(self.path).getroot()
        self.objects = self.document.findall("object")

    def save(self, style):
        self.document[:] = [each for each in self.document if each.tag != "object"] + self.objects
        for own in self.objects if style % 3 == 2 else ():
            own[:] = reversed(own)
        for edge in (own.find(path) for own in self.objects for path in self.edges):
            edge.text = f"{float(edge.text):.1f}" if style > 3 else f"{float(edge.text):g}"
        ElementTree.indent(self.document, "\t" if style % 2 else "  ")
        text = ElementTree.tostring(self.document, "unicode")
        self.path.write_text(ElementTree.canonicalize(text, strip_text=True) if style % 4 == 3 else text)

    def new_object(self):
        return ElementTree.Element("object")

    def fields(self, own):
        x1, y1, x2, y2 = (float(own.findtext(path)) for path in self.edges)
        assert all(len(own.findall(path)) <= 1 for path in (*self.details, "actions", "bndbox"))
        details = {path: text for path in self.details if (text := own.findtext(path))}
        return {"box": (x1, y1, x2 - x1, y2 - y1), "class": own.findtext("name")} | details

    def set_field(self, own, field, value):
        if field == "box":
            for path, edge in zip(
                self.edges, (*value[:2], value[0] + value[2], value[1] + value[3]), strict=True
            ):
                self.set_field(own, path, str(edge))
            return
        for tag in ("name" if field == "class" else field).split("/"):
            parent, own = own, own.find(tag)
            own = ElementTree.SubElement(parent, tag) if own is None else own
        own.text = value
        if value is None:
            parent.remove(own)

    def image_field(self, field):
        return self.document.get(field) if field == "verified" else self.document.findtext(field)

    def set_image_field(self, field, value):
        if field != "verified":
            self.set_field(self.document, field, value)
        elif value:
            self.document.set(field, value)
        else:
            self.document.attrib.pop(field, None)

    def renumber(self, rng):
        super().renumber(rng)
        for own, its_id in zip(self.objects, rng.sample(range(1, 14), len(self.objects)), strict=True):
            own.set("id", str(its_id))


TOOLS = {"yolo": Yolo, "voc": Voc, "labelme": Labelme, "coco": Coco}
