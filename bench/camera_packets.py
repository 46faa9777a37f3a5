"""Counts `hvx` packets for the steps of a camera pipeline beside Halide's, under QEMU."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import halide as hl
import numpy as np

from halide_hvx_camera import PEERS, Arrays
from halide_packets import Emulator
from sluice_command import Array, sluice

H, W = 128, 512
RANDOM = np.random.default_rng(1)


@dataclass
class Job:
    result: str
    inputs: dict[str, Array | float]
    sizes: dict[str, int] = field(default_factory=dict)
    #: What the packets are divided by, if not the result's elements.
    elements: int = 0


def noise(kind: str, *shape: int, within: tuple[int, int] | None = None) -> Array:
    low, high = within or (np.iinfo(kind).min, np.iinfo(kind).max)
    return RANDOM.integers(low, high, shape, endpoint=True).astype(kind)


def jobs() -> dict[str, Job]:
    image, raw = noise("u1", H, W), noise("u1", H, W * 5 // 4)
    deep = noise("u2", H, W, within=(0, 1023))
    offsets = noise("i1", 15, 63, within=(-4, 4))
    y, x = np.mgrid[:H, :W].astype("i4")
    layer: dict[str, Array | float] = {
        "src": noise("i1", 8, 128, 32),
        "w": noise("i1", 32, 3, 3, 32),
        "bias": noise("i4", 32, within=(-999, 999)),
        "mult": noise("i4", 32, within=(2**30, 2**31 - 1)),
        "shift": noise("i4", 32, within=(8, 12)),
    }
    sensor: dict[str, Array | float] = {
        "raw": raw,
        "shading": noise("u2", 4, 5, 17, within=(900, 2000)),
        "ccm": noise("i2", 3, 3, within=(-99, 300)),
    }
    return {
        "mirror_rows": Job("dst", {"src": image}),
        "rotate90": Job("dst", {"src": image}),
        "raw10": Job("dst", {"raw": raw}, {"W": W}),
        "shade": Job("dst", {"src": deep, "grid": noise("u2", 5, 17, within=(0, 4000))}),
        "q31": Job("dst", {"acc": noise("i4", H, W), "mult": 1234567890}),
        "conv_i8": Job("dst", layer | {"zin": 3, "zout": -2}),
        "align": Job("best", {"a": image[:32], "b": image[32:64]}, elements=32 * W),
        "refine": Job("cost", {"a": deep, "b": deep, "gy": offsets, "gx": offsets}, elements=H * W),
        "box": Job("dst", {"src": image, "r": 7}),
        "lanczos": Job("dst", {"src": image}, {"OH": 96, "OW": 384}),
        "isp": Job("luma", sensor | {"black": 64, "gamma": 0.45}, {"W": W}),
        "warp": Job("dst", {"src": image, "map_x": 255 * x - 22 * y, "map_y": 255 * y + 22 * x}),
    }


def packets_of(name: str, job: Job, folder: Path, *more_flags: str) -> tuple[Array, int]:
    flags = [f"--size={size}={value}" for size, value in job.sizes.items()]
    for parameter, value in job.inputs.items():
        file = folder / f"{parameter}.npy"
        np.save(file, value)
        flags.append(f"--in={parameter}={file if isinstance(value, np.ndarray) else value}")

    def run(target: str, calls: int) -> tuple[Array, int]:
        files = f"--out={job.result}={folder}/result.npy", f"--stats={folder}/stats.json"
        own = more_flags if target == "hvx" else ()
        sluice("run", name, f"--target={target}", f"--repeat={calls}", *flags, *own, *files)
        stats = json.loads((folder / "stats.json").read_text())
        return np.load(folder / "result.npy"), stats.get("packets", 0)

    (result, two), (_, one) = run("hvx", 2), run("hvx", 1)
    if not np.array_equal(result, run("c", 1)[0]):
        raise SystemExit(f"{name} differs from its result on c")
    return result, two - one


def halide_packets(name: str, job: Job, expected: Array, emulator: Emulator) -> int | None:
    """None if Halide cannot compile it."""
    arrays = Arrays()
    output = PEERS[name](arrays, {"H": H, "W": W} | job.inputs | job.sizes)
    buffer = output.output_buffer().set_host_alignment(128)
    for axis, (extent, stride) in enumerate(
        zip(expected.shape[::-1], expected.strides[::-1], strict=True)
    ):
        buffer.dim(axis).set_bounds(0, extent).set_stride(stride // expected.itemsize)
    try:
        result, packets = emulator.call(output, arrays.parameters, arrays.values, like=expected)
    except (hl.HalideError, subprocess.CalledProcessError):
        return None
    # NumPy rounds the tables of these in its own way.
    if np.abs(result.astype(int) - expected).max() > (1 if name in ("lanczos", "isp") else 0):
        raise SystemExit(f"Halide's {name} differs from Sluice's")
    return packets


def main() -> None:
    print("| pipeline | Sluice | Halide |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name_of_folder:
        folder = Path(name_of_folder)
        emulator = Emulator(folder)
        for name, job in jobs().items():
            result, own = packets_of(name, job, folder)
            scale = 128 / (job.elements or result.size)
            peer = halide_packets(name, job, result, emulator)
            theirs = "fails" if peer is None else f"{peer * scale:,.0f}"
            print(f"| {name} | {own * scale:,.0f} | {theirs} |", flush=True)
        result, own = packets_of("warp", jobs()["warp"], folder, "--vtcm=256")
        print(f"| warp, with VTCM | {own * 128 / result.size:,.0f} | |")


if __name__ == "__main__":
    main()
