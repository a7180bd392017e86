"""The GPUs and the driver of this machine."""

import contextlib
import os
import re
import sys
from pathlib import Path

from compat.system import process

_OLDEST_DRIVER = {12: 525, 13: 580}


def present(topology: Path = Path("/sys/class/kfd/kfd/topology/nodes")) -> list[str]:
    """Returns the arch of each GPU that this process may use."""
    found = []
    if os.environ.get("CUDA_VISIBLE_DEVICES") not in ("", "-1"):
        chosen = [f"--id={visible}"] if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) else []
        done = process.capture(["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader", *chosen])
        found += [f"sm_{major}{minor}" for major, minor in re.findall(r"(?m)^(\d+)\.(\d)\s*$", done.out)]
    for node in sorted(topology.glob("*/properties")):
        with contextlib.suppress(OSError):
            if version := re.search(r"gfx_target_version ([1-9]\d*)", node.read_text()):
                number = int(version[1])
                found.append(f"gfx{number // 10000}{number // 100 % 100:x}{number % 100:x}")
    return found


def can_run_cuda(major: int) -> bool:
    """Returns whether the driver here is new enough. Where there is none, any will do."""
    done = process.capture(["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader"])
    driver = re.search(r"\b(\d{3,})\.\d", done.out)
    needed = max((oldest for since, oldest in _OLDEST_DRIVER.items() if major >= since), default=0)
    return not driver or int(driver[1]) >= needed


def can_load(library: str) -> bool:
    """Returns whether the system's loader finds it. A child asks, since loading a driver has side effects."""
    code = "import ctypes, sys; ctypes.CDLL(sys.argv[1])"
    return process.capture([sys.executable, "-I", "-S", "-c", code, library]).code == 0
