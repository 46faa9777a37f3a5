"""Bundles the examples into one folder, with peers."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
SLUICE = ROOT / "build" / "sluice"

MOST_FOLDER_BYTES = 60 * 10**6
STORED_BYTES_EACH = 500_000
#: An H100's L2 is 50 MB, and an H200's 60.
LEAST_TIMED_BYTES = 70 * 10**6


@dataclass
class Timing:
    sizes: dict[str, int]
    scalars: Mapping[str, float] = field(default_factory=dict)
    #: The patterns of arrays that cannot be any noise; see docs/real-gpu.md.
    fills: dict[str, dict[str, float]] = field(default_factory=dict)


def between(low: float, high: float, **rest: float) -> dict[str, float]:
    return {"low": low, "high": high, **rest}


UNIT = between(0, 1)
BYTES = {"H": 8192, "W": 8192}
WIDE_BYTES = {"H": 8192, "W": 16384}
FLOATS = {"H": 4096, "W": 8192}
PLANES = {"H": 3072, "W": 4096}
CUBE = 320

TIMINGS = {
    **dict.fromkeys(
        "blur conv3x3 converge dilate equalize gaussian5 lut median sobel stereo "
        "thin_edges".split(),
        Timing(BYTES),
    ),
    **dict.fromkeys(
        "block_dct demosaic feather harris integral max_filter nv12_to_rgb optical_flow "
        "stencil_chain".split(),
        Timing(FLOATS),
    ),
    "channels": Timing({"C": 16, "H": 1024, "W": 2048}),
    "downsample": Timing(WIDE_BYTES),
    "edge_rows": Timing(FLOATS, {"steps": 4}, {"rate": between(0, 0.2)}),
    "field": Timing(
        {},
        {f"{array}.{axis}": 4096 for array in ("cu", "p", "u") for axis in ("nx", "ny")}
        | {"cu.inner.x0": 2, "cu.inner.y0": 2, "cu.inner.x1": 4094, "cu.inner.y1": 4094},
    ),
    "fir": Timing({"N": 2**25}, fills={"taps": between(-2048, 2048)}),
    "half_chain": Timing({"N": 2**25}),
    "heat": Timing(FLOATS, {"rate": 0.125, "steps": 4, "above": 0, "below": 0}),
    "tone": Timing(BYTES, {"gamma": 0.5}),
    "two_reductions": Timing(WIDE_BYTES),
    # A turn of five degrees, with a pixel of jitter.
    "warp": Timing(
        {"SH": 4096, "SW": 8192, **FLOATS},
        fills={
            "map_x": between(0, 255, per_column=255, per_row=-22),
            "map_y": between(0, 255, per_column=22, per_row=255),
        },
    ),
    # The applications.
    "bilateral": Timing(FLOATS, {"sigma": 0.1}, {"src": UNIT}),
    "bilateral_grid": Timing(FLOATS, fills={"src": UNIT}),
    "block_motion": Timing(BYTES),
    "camera": Timing(
        FLOATS, {"gamma": 2.2}, {"raw": between(0, 1023), "matrix": between(-40, 200)}
    ),
    "conv_layer": Timing({"H": 384, "W": 384, "Inputs": 128, "Outputs": 128}),
    "diffusion": Timing({"D": 256, "H": 256, "W": 512}, {"rate": 0.1, "steps": 4}),
    "fast_corners": Timing({"N": 2**20, **WIDE_BYTES}, {"threshold": 120}),
    "guided_filter": Timing(FLOATS, {"epsilon": 0.01}, {"src": UNIT}),
    "iir_blur": Timing({"C": 3, **PLANES}, {"alpha": 0.1}, {"src": UNIT}),
    "laplacian": Timing(FLOATS, {"boost": 1.5}, {"src": UNIT}),
    "local_laplacian": Timing(PLANES, {"boost": 1.5}, {"src": UNIT}),
    "motion_mask": Timing(FLOATS, {"threshold": 100}),
    "multigrid": Timing(FLOATS, {"cycles": 2}),
    "nl_means": Timing({"H": 2048, "W": 3072}, {"sigma": 0.25}, {"src": UNIT}),
    "pyramid_flow": Timing(
        {"N": 4096, **FLOATS}, fills={"before": UNIT, "after": UNIT, "points": between(64, 4000)}
    ),
    # The ratio is exact in binary, so that no target's rounding moves a sample.
    "resize": Timing({"C": 3, "H": 3840, "W": 5120, "NewH": 3072, "NewW": 4096}),
    "rotate": Timing(FLOATS, {"cosine": 3956, "sine": 1060}),
    "sauvola": Timing(BYTES, {"bias": 0.2}),
    "separable": Timing(BYTES, fills={"taps": between(0.02, 0.16)}),
    "softmax": Timing(FLOATS),
    "unsharp": Timing(PLANES, fills={"src": between(0.125, 1.125)}),
    "wave": Timing(FLOATS, {"courant": 0.5, "steps": 4}),
    # The simulations. The matrices are diagonally dominant, so that rounding does not grow.
    "acoustic": Timing(
        {"Z": CUBE, "Y": CUBE, "X": CUBE, "S": 16, "T": 4, "R": 256},
        fills={"vel": between(0, 0.1), "at": between(4, 20), "rec_at": between(0, CUBE)},
    ),
    "borrow": Timing({"K": 64, "N": 2**19}, fills={"q": between(-100, 110)}),
    "cumsum": Timing({"N": 2**24}, fills={"src": between(-100, 100)}),
    "even_odd": Timing({"N": 2**25}),
    "faces": Timing({"K": 64, "J": 512, "I": 512}, {"T": 4}),
    "jacobi3d": Timing(
        {"NZ": 256, "NY": 256, "NX": 256}, {"spacing": 0.125, "tol": 1e-12, "max_sweeps": 10}
    ),
    # A larger one would take too long on `c`.
    "lu": Timing({"N": 3072}, fills={"A": between(-1, 1, diagonal=4096)}),
    "matmul": Timing({"M": 4096, "K": 2048, "N": 4096}),
    "sibling_scatters": Timing({"N": 2**27}),
    "thomas": Timing({"K": 64, "J": 256, "I": 512}, fills={"b": between(3, 4)}),
    "trisolv": Timing({"N": 4096}, fills={"L": between(-1, 1, diagonal=4096)}),
}
#: The files whose last pipeline has another name.
PIPELINE_IN = {"field": "flux"}


def pipe_files() -> list[Path]:
    files = (ROOT / "examples").rglob("*.pipe")
    # The first is a part of laplacian.pipe, and the others have the names of simulations.
    return sorted(f for f in files if f.stem != "pyramid_steps" and f.parent.name != "schedules")


def sluice(*arguments: str | Path) -> str:
    return subprocess.run([SLUICE, *arguments], check=True, stdout=subprocess.PIPE).stdout.decode()


def add_pipeline(file: Path, folder: Path) -> None:
    timing = TIMINGS[file.stem]
    common: list[str | Path] = [file, "--target=cuda", "-I", HERE / "one_rank"]
    common += [f"--size={name}={size}" for name, size in timing.sizes.items()]
    scalars = [f"--in={name}={value}" for name, value in timing.scalars.items()]
    sluice("bundle", *common, *scalars, f"--stored-bytes={STORED_BYTES_EACH}", "-o", folder)

    path = folder / PIPELINE_IN.get(file.stem, file.stem) / "pipeline.json"
    description = json.loads(path.read_text())
    if description["timed"]["array_bytes"] < LEAST_TIMED_BYTES:
        sys.exit(f"{file.name} would be timed at a size that fits in L2")
    parameters = {each["name"]: each for each in description["parameters"]}
    for name, fill in timing.fills.items():
        parameters[name]["fill"] = fill
    # What the compiler expects of each kernel, to hold the counters against.
    kernels = json.loads(sluice("explain", *common, "--format=json"))["kernels"]
    description["plan"] = [
        {key: value for key, value in kernel.items() if key != "placements"} for kernel in kernels
    ]
    path.write_text(json.dumps(description))


def add_opencl(folder: Path) -> None:
    """A GPU's machine may have the driver without the headers or the loader."""
    (folder / "CL").mkdir(parents=True, exist_ok=True)
    for header in ("cl.h", "cl_platform.h", "cl_version.h"):
        shutil.copy(Path("/usr/include/CL") / header, folder / "CL")
    loader = subprocess.check_output(["cc", "-print-file-name=libOpenCL.so.1"], text=True)
    shutil.copy(loader.strip(), folder)
    shutil.copy("/usr/share/doc/ocl-icd-libopencl1/copyright", folder / "libOpenCL.copyright")


def main() -> None:
    (folder,) = map(Path, sys.argv[1:])
    first, *others = pipe_files()
    # The first writes the files that all share.
    add_pipeline(first, folder)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(lambda file: add_pipeline(file, folder), others))
    shutil.copytree(HERE / "peers", folder / "peers.d", dirs_exist_ok=True)
    add_opencl(folder / "opencl.d")
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    print(f"Bundled {1 + len(others)} pipelines in {folder}, which has {size / 1e6:.1f} MB.")
    if size >= MOST_FOLDER_BYTES:
        sys.exit("That is too large to carry.")


if __name__ == "__main__":
    main()
