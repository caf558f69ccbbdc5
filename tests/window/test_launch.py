"""Imports are most of a launch, so these must wait until the first image has been painted."""

import json
import os
import subprocess
import sys

from tests.support import REPOSITORY

LIBRARIES = """
    huggingface_hub imagecodecs jinja2 lxml matplotlib natsort nncf numpy.ma onnxruntime openvino pi_heif
    pooch requests scipy shapely tabulate tifffile torch tqdm transformers ultralytics
"""
OWN_MODULES = """
    api core.charts detector.engine detector.runtimes detector.segmenter detector.weights tasks
    ui.dialogs.base ui.gallery ui.inspector ui.pdf ui.statistics
"""
SCRIPT = """
import json, os, sys
from hbb2obb_gui.cli.main import main
from hbb2obb_gui.ui.canvas.display import ImageDisplay

def paint(display, event):
    if display.picture:
        print(json.dumps(list(sys.modules)), flush=True)
        os._exit(0)

ImageDisplay.paintEvent = paint
main(sys.argv[1:])
"""


def test_nothing_heavy_is_imported_before_the_first_image(data, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY), "QT_QPA_PLATFORM": "offscreen"}
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT, data], cwd=tmp_path, env=environment)
    heavy = {*LIBRARIES.split(), *(f"hbb2obb_gui.{name}" for name in OWN_MODULES.split())}
    assert not heavy.intersection(json.loads(printed))
