"""Times `c` on the work of Halide's 15 applications, at their sizes."""

import argparse
import ctypes
import os
import statistics
import tempfile
from pathlib import Path

import numpy as np

from c_library import COMPILERS, sluice_call
from example_inputs import photograph
from sluice_command import ROOT, Array, file_of
from timing import THREADS, in_turns
from workloads import Workload, aligned, mosaic

FOLDER = ROOT / "bench" / "applications"
NAMES = sorted(["iir_blur", *(pipe.stem for pipe in FOLDER.glob("*.pipe"))])

Inputs = dict[str, Array | np.generic]


def pipe_of(name: str) -> Path:
    return file_of(name) if name == "iir_blur" else FOLDER / f"{name}.pipe"


def workload_of(name: str, scale: float = 1) -> Workload:
    """`scale` multiplies the height."""
    random = np.random.default_rng(0)
    real, whole = np.float32, np.int32
    width, height = 1536, int(2560 * scale)

    def planes(width: int = width, height: int = height) -> Array:
        return np.moveaxis(photograph("astronaut.png", width, height), 2, 0)

    def floats() -> Array:
        return (planes().astype(real) + 1) / 256

    def noise(*shape: int) -> Array:
        return random.standard_normal(shape, np.float32)

    def work(inputs: Inputs, shape: tuple[int, ...], dtype: type, **sizes: int) -> Workload:
        inputs = {k: aligned(v) if isinstance(v, np.ndarray) else v for k, v in inputs.items()}
        return Workload(inputs, aligned(np.zeros(shape, dtype)), sizes)

    def frame(inputs: Inputs, *depth: int, dtype: type = real, less: int = 0) -> Workload:
        rows, columns = height - less, width - less
        return work(inputs, (*depth, rows, columns), dtype, C=3, H=rows, W=columns)

    match name:
        case "blur" | "stencil_chain":
            gray = planes()[1].astype(np.uint16) * np.uint16(16)
            return frame({"src": gray}, dtype=np.uint16, less=2 if name == "blur" else 0)
        case "harris":
            return frame({"src": floats()}, less=6)
        case "unsharp" | "max_filter":
            return frame({"src": floats()}, 3)
        case "hist":
            return frame({"src": planes()}, 3, dtype=np.uint8)
        case "iir_blur":
            return frame({"src": floats(), "alpha": real(0.5)}, 3)
        case "nl_means":
            sizes: Inputs = {"patch": whole(7), "search": whole(7)}
            return frame({"src": floats(), **sizes, "sigma": real(0.12)}, 3)
        case "bilateral_grid":
            return frame({"src": floats()[1], "steps": whole(10)})
        case "interpolate":
            alpha = (random.random((1, height, width)) < 0.25).astype(real)
            return frame({"src": np.concatenate([floats(), alpha])}, 3)
        case "local_laplacian":
            src = planes().astype(np.uint16) * np.uint16(257)
            options: Inputs = {"tones": whole(8), "alpha": real(1 / 7), "beta": real(1)}
            return frame({"src": src, **options}, 3, dtype=np.uint16)
        case "conv_layer":
            rows = int(80 * scale)
            layer: Inputs = {"src": noise(5, rows + 2, 102, 128), "weights": noise(128, 3, 3, 128)}
            layer["bias"] = noise(128)
            return work(layer, (5, rows, 100, 128), real, N=5, H=rows, W=100, CI=128, CO=128)
        case "depthwise_separable_conv":
            rows = int(112 * scale)
            layer = {"src": noise(4, rows, 112, 32), "depthwise": noise(3, 3, 32)}
            layer |= {"pointwise": noise(32, 16), "bias": noise(16)}
            return work(layer, (4, rows, 112, 16), real, N=4, H=rows, W=112, CI=32, CO=16)
        case "camera_pipe":
            rows = 32 * int(60 * scale)
            matrix = np.eye(3, 4, dtype=real) * 2 - real(0.3)
            shot: Inputs = {"raw": mosaic(photograph("astronaut.png", 2592, rows + 48))}
            shot |= {"warm": matrix, "cool": matrix * real(1.1), "kelvin": real(3700)}
            shot |= {"gamma": real(2), "contrast": real(50), "sharpness": real(1)}
            shot |= {"black": whole(25), "white": whole(1023)}
            return work(shot, (3, rows, 2560), np.uint8, RH=rows + 48, RW=2592, H=rows, W=2560)
        case _:
            rows = int(320 * scale)
            left = planes(192, rows)
            pair: Inputs = {"left": left, "right": np.roll(left, 26, axis=2), "slices": whole(32)}
            pair |= {"focus": whole(13), "blur": real(0.5), "reach": whole(9)}
            pair["samples"] = whole(32)
            return work(pair, (3, rows, 192), real, H=rows, W=192)


class Heap(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = (("counts", ctypes.c_size_t * 10),)


def allocated_bytes() -> int:
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Heap
    counts = mallinfo2().counts
    mapped, on_heap = counts[4], counts[7]
    return int(mapped + on_heap)


def growth(name: str, rounds: int, folder: Path) -> str:
    """A row of the table: the temporary memory at each size, and the time for each element."""
    works = {scale: workload_of(name, scale) for scale in (1, 10)}
    calls = {}
    cells = []
    for scale, work in works.items():
        call = sluice_call(pipe_of(name), "gcc", work, folder / str(scale))
        before = allocated_bytes()
        call()
        cells.append(f"{max(allocated_bytes() - before, 0) / 1e6:.1f}")
        calls[str(scale)] = call
    small, large = in_turns(calls, rounds).values()
    ratio = statistics.median(late / early / 10 for early, late in zip(small, large, strict=True))
    return f"| {name} | {' | '.join(cells)} | {ratio:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=NAMES, nargs="+", default=NAMES, metavar="PIPELINE")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--growth", action="store_true", help="compares ten times the height")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(THREADS)
    # Clang's OpenMP threads would spin for 200 ms, into the next side's turn.
    os.environ["KMP_BLOCKTIME"] = "5"

    if options.growth:
        print("| pipeline | MB | MB at 10x | time for each element at 10x |\n|---|---|---|---|")
        with tempfile.TemporaryDirectory() as folder:
            for name in options.only:
                print(growth(name, options.rounds, Path(folder)), flush=True)
        return

    print(f"| milliseconds | {' | '.join(COMPILERS)} |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            work = workload_of(name)
            calls = {
                label: sluice_call(pipe_of(name), compiler, work, Path(folder))
                for label, compiler in COMPILERS.items()
            }
            medians = map(statistics.median, in_turns(calls, options.rounds).values())
            print(f"| {name} | {' | '.join(f'{time:.3g}' for time in medians)} |", flush=True)


if __name__ == "__main__":
    main()
