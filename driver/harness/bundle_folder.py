"""Where things are in a bundle, and in the folder that it is built in."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

Json = dict[str, Any]

RUNNER = Path(__file__).resolve().parent
TOP = RUNNER.parent
#: These two are optional. One holds peers.py, and any .cu files that it loads.
PEERS = TOP / "peers.d"
#: The other holds CL/cl.h and libOpenCL.so.1, for a machine that has only the driver.
OPENCL = TOP / "opencl.d"


def pipeline_names() -> list[str]:
    return sorted(path.parent.name for path in TOP.glob("*/pipeline.json"))


def description_of(name: str) -> Json:
    description: Json = json.loads((TOP / name / "pipeline.json").read_text(encoding="utf-8"))
    return description


def library_of(work: Path, name: str, target: str) -> Path:
    return work / f"{name}.{target}.so"
