"""A report's crops: a cut-out of an image with boxes on it, as SVG."""

import base64
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from hbb2obb_gui.core.boxes import Box
from hbb2obb_gui.core.drawing import Drawing
from hbb2obb_gui.core.errors import InputError
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.dataset.images import Image, read_image
from hbb2obb_gui.findings.crops import Window, cut, window_around
from hbb2obb_gui.findings.kinds import Kind

_SIDE = 150
_PIXELS = 2 * _SIDE


class Crop(NamedTuple):
    path: Path
    around: Sequence[Box]  # All that has to be in sight.
    box: Box | None
    kind: Kind  # Gives the box its colour and dashes.
    suggestion: Box | None = None  # Drawn thin and white.


def crop_svgs(crops: Sequence[Crop], progress: Progress) -> list[str]:
    """Each image is decoded once, however many crops it has."""
    svgs: dict[int, str] = {}
    for path in dict.fromkeys(each.path for each in crops):
        places = [place for place, each in enumerate(crops) if each.path == path]
        progress("Cutting crops", len(svgs), len(crops))
        try:
            pixels = read_image(path)
        except InputError:
            drawing = Drawing(_SIDE, _SIDE)
            drawing.text(_SIDE / 2, _SIDE / 2, "Unreadable image", drawing.style.muted, "middle")
            svgs |= dict.fromkeys(places, drawing.svg("No crop"))
        else:
            svgs |= {place: _crop_svg(pixels, crops[place]) for place in places}
    return [svgs[place] for place in range(len(crops))]


def _crop_svg(pixels: Image, crop: Crop) -> str:
    import cv2

    window = window_around([each.bounds for each in crop.around], (pixels.shape[1], pixels.shape[0]))
    jpeg = cv2.imencode(".jpg", cut(pixels, window, _PIXELS), [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    drawing = Drawing(_SIDE, _SIDE)
    image = drawing.add("image", width=_SIDE, height=_SIDE)
    image.set("xlink:href", f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}")
    if crop.suggestion:
        _draw_box(drawing, window, crop.suggestion, 1.5, "#ffffff", ())
    if crop.box:
        _draw_box(drawing, window, crop.box, 2.5, crop.kind.style.colour, crop.kind.style.dashes)
    return drawing.svg("A crop of the image")


def _draw_box(
    drawing: Drawing, window: Window, box: Box, width: float, colour: str, dashes: Sequence[float]
) -> None:
    points = window.place((box.border or box.frame.outline).points, _SIDE).tolist()
    pattern = " ".join(f"{dash * width:g}" for dash in dashes) or "none"
    # A dark line under the coloured one keeps it clear on pale images.
    drawing.polygon(
        points, stroke="#000000", stroke_opacity=0.8, stroke_width=width + 1, stroke_linejoin="round"
    )
    drawing.polygon(
        points, stroke=colour, stroke_dasharray=pattern, stroke_width=width, stroke_linejoin="round"
    )
