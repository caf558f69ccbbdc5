"""Find a GPU. Torch is imported only on a machine that seems to have one."""

import ctypes
import importlib.util
import platform
import re
import sys
from pathlib import Path

from hbb2obb_gui.detector.environment import import_torch


def best_device() -> str:
    """`"0"` for a CUDA or ROCm GPU, `"mps"` for Apple's, else `"cpu"`."""
    apple_silicon = sys.platform == "darwin" and platform.machine() == "arm64"
    if not (apple_silicon or _torch_is_built_for_a_present_gpu()):
        return "cpu"
    torch = import_torch()
    if torch.cuda.is_available():
        return "0"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def torch_device(device: str) -> str:
    """Torch's name for a value of `--device`."""
    return f"cuda:{device}" if device.isdigit() else device


def _torch_is_built_for_a_present_gpu() -> bool:
    torch = importlib.util.find_spec("torch")
    try:
        build = Path(torch.origin).with_name("version.py").read_text() if torch and torch.origin else ""
    except OSError:
        return False
    built_for = re.findall(r"^(cuda|hip)\b.*= *['\"]", build, flags=re.MULTILINE)
    return ("cuda" in built_for and _has_cuda_device()) or ("hip" in built_for and Path("/dev/kfd").exists())


def _has_cuda_device() -> bool:
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0
