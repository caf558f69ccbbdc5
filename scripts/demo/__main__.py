"""Write resources/demo again. Usage: python -m scripts.demo"""

import shutil
from pathlib import Path

from scripts.demo.tour import write_tour

folder = Path(__file__).resolve().parents[2] / "resources" / "demo"
shutil.rmtree(folder, ignore_errors=True)
write_tour(folder)
