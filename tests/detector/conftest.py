import contextlib
import functools
import hashlib
import http.server
import os
import threading
from types import SimpleNamespace

import numpy as np
import pytest

from hbb2obb_gui.core import paths
from hbb2obb_gui.core.progress import Progress
from hbb2obb_gui.detector.engine import Engine
from hbb2obb_gui.detector.environment import import_ultralytics
from hbb2obb_gui.detector.settings import DetectorSettings
from scripts.demo.scenes import make_scene

# The product sets this before it imports torch, but here the oracle imports torch first.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@pytest.fixture(scope="session")
def demo_weights():
    return paths.bundled("models/demo.pt")


@pytest.fixture(scope="session")
def scenes():
    return [make_scene(np.random.default_rng(seed)) for seed in (1, 2)]


@pytest.fixture
def make_engine(demo_weights):
    """An engine on the demo model, whose `notices` and `steps` hold what it has said."""
    engines = []

    def make(model=demo_weights, *, wait=True, samples=(), cancelled=lambda: False, **choices):
        notices, steps = [], []
        progress = Progress(steps.append, notices.append, cancelled)
        settings = DetectorSettings(str(model), **{"imgsz": 960} | choices)
        engine = Engine(settings, progress, wait_for_export=wait, sample_images=lambda: samples)
        engine.notices, engine.steps = notices, steps
        engines.append(engine)
        return engine

    yield make
    for engine in engines:
        engine.close()


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    """`random_model("yolov8n-obb")` gives a checkpoint of that family, with weights that do detect."""

    @functools.cache
    def build(family, channels=3):
        import_ultralytics()
        import torch
        from ultralytics.nn import tasks

        torch.manual_seed(0)
        architecture = {
            "obb": tasks.OBBModel,
            "seg": tasks.SegmentationModel,
            "pose": tasks.PoseModel,
            "cls": tasks.ClassificationModel,
            "rtdetr": tasks.RTDETRDetectionModel,
        }.get(family.partition("-")[2], tasks.DetectionModel)
        config = tasks.yaml_model_load(f"{family}.yaml")
        if family.startswith("yolov8"):
            config["scales"]["n"] = [0.1, 0.125, 256]
        network = architecture(config, ch=channels, nc=3, verbose=False).train().requires_grad_(False)
        for layer in network.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):  # Without statistics, every anchor gives the same.
                layer.momentum = 1
                layer.weight.fill_(0.3)
            elif isinstance(layer, torch.nn.Conv2d) and layer.bias is not None:
                layer.bias.fill_(0.5)
        network.predict(torch.rand(2, channels, 128, 128))
        path = tmp_path_factory.mktemp("models") / f"{family}.pt"
        torch.save({"model": network.eval(), "train_args": {}}, path)
        return path

    return build


@pytest.fixture
def server(monkeypatch):
    """Serves `files` on loopback, with the headers of Hugging Face. Paths in `cut` break off halfway."""
    state = SimpleNamespace(files={}, cut=set(), chunked=set(), requests=[])

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests.append((self.command, self.path, self.headers))
            body = state.files.get(self.path)
            self.send_response(404 if body is None else 200)
            if body is None:
                self.send_header("X-Error-Code", "RepoNotFound")
            body = body or b""
            self.send_header("Content-Type", "text/html" if body.startswith(b"<html") else "a/b")
            if self.path in state.chunked:
                self.send_header("Transfer-Encoding", "chunked")
                body = b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)
            else:
                self.send_header("Content-Length", str(len(body)))
            self.send_header("X-Repo-Commit", hashlib.sha1(body).hexdigest())
            self.send_header("ETag", f'"{hash(body):x}"')
            self.end_headers()
            return body

        def do_GET(self):
            body = self.do_HEAD()
            with contextlib.suppress(ConnectionError):  # A cancelled download hangs up.
                self.wfile.write(body[: len(body) // 2] if self.path in state.cut else body)

        def log_message(self, *_):
            pass

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as httpd:
        state.url = f"http://127.0.0.1:{httpd.server_port}"
        threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        httpd.shutdown()
