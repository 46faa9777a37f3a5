"""Runs the `sluice` command on the examples."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parent.parent
SLUICE = ROOT / "build" / "sluice"
FOLDERS = ROOT / "examples", ROOT / "bench" / "dsp"

Array = NDArray[Any]


def file_of(example: str | Path) -> Path:
    if isinstance(example, Path):
        return example

    (pipe,) = (file for each in FOLDERS for file in each.rglob(f"{example}.pipe"))
    return pipe


def sluice(command: str, example: str | Path, *arguments: str | Path) -> str:
    pipe = file_of(example)
    ran = subprocess.run([SLUICE, command, pipe, *arguments], capture_output=True, text=True)
    if ran.returncode != 0:
        raise SystemExit(ran.stderr)
    return ran.stdout


def run_on(
    target: str, example: str, inputs: dict[str, Array], result: str, folder: Path
) -> tuple[Array, dict[str, Any]]:
    """The output named `result`, and the run's statistics."""
    files = [f"--out={result}={folder}/{result}.npy", f"--stats={folder}/stats.json"]
    for name, array in inputs.items():
        np.save(folder / f"{name}.npy", array)
        files.append(f"--in={name}={folder}/{name}.npy")
    sluice("run", example, "--target", target, *files)
    return np.load(folder / f"{result}.npy"), json.loads((folder / "stats.json").read_text())
