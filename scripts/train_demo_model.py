"""Train models/demo.pt on generated scenes. It takes about eight minutes on one core."""

import argparse
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from hbb2obb_gui.detector.learn.crops import Crops
from hbb2obb_gui.detector.learn.loop import RATE_FROM_RANDOM, new_model, save_model, train
from hbb2obb_gui.tasks.demo import DEMO_IMGSZ
from scripts.demo.scenes import SCENE_SIZE, make_scene
from scripts.demo.vehicles import CLASS_NAMES

CROP = 160
TRAINING_SCENES = 1_000_000  # Their numbers start here, far from those of any demo dataset.


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).parent.parent / "models" / "demo.pt")
    parser.add_argument("--scenes", type=int, default=150)
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    model = new_model(CLASS_NAMES, seed=args.seed)
    import torch

    torch.set_num_threads(1)  # The order of a sum, and so the result, depends on the number of threads.
    scale = DEMO_IMGSZ / max(SCENE_SIZE)
    images, boxes = [], []
    for number in tqdm(range(args.scenes), "scenes"):
        scene = make_scene(np.random.default_rng([args.seed, TRAINING_SCENES + number]))
        images.append(cv2.resize(scene.image, None, fx=scale, fy=scale))
        boxes.append(scene.boxes * (1, scale, scale, scale, scale))
    crops = Crops(images, boxes, CROP, any_way_up=True, seed=args.seed)
    train(model, crops, tqdm(np.arange(args.steps) / args.steps, "steps"), rate=RATE_FROM_RANDOM)
    save_model(model, args.output, DEMO_IMGSZ)
    print(f"Wrote {args.output} ({args.output.stat().st_size / 1e6:.1f} MB).")


if __name__ == "__main__":
    main()
