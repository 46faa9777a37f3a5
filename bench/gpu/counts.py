"""Prints what can be known of `cuda` kernels without a GPU. None of it is a measured time."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from make_bundle import TIMINGS, pipe_files, sluice

# For one multiprocessor of compute capability 9.0.
MOST_THREADS, REGISTERS, SHARED_BYTES = 2048, 65536, 228 << 10
RESERVED_SHARED_BYTES = 1024


def occupancy(threads: int, registers: int, shared_bytes: int) -> float:
    allocated = -(-registers // 8) * 8 * threads
    blocks = min(REGISTERS // allocated, SHARED_BYTES // (shared_bytes + RESERVED_SHARED_BYTES))
    return min(blocks * threads / MOST_THREADS, 1)


def row_of(file: Path, folder: Path) -> str:
    timing = TIMINGS[file.stem]
    sizes = [f"--size={size}={value}" for size, value in timing.sizes.items()]
    plan = json.loads(sluice("explain", file, "--target=cuda", "--format=json", *sizes))
    bounds = [kernel["bound"] for kernel in plan["kernels"]]
    longest = max(bounds, key=lambda bound: bound["microseconds"])

    sluice("compile", file, "--target=cuda", "-o", folder)
    nvcc = ["nvcc", "-arch=sm_90", "-cubin", "--resource-usage", f"-I{file.parent}"]
    nvcc.append(f"{file.stem}.cu")
    report = subprocess.run(nvcc, cwd=folder, check=True, capture_output=True, text=True).stderr
    used = re.findall(r"Used (\d+) registers(?:.* (\d+) bytes smem)?", report)
    threads = max(kernel["threads"] for kernel in plan["kernels"])
    kernels = [(threads, int(registers), int(shared or 0)) for registers, shared in used]
    spilt = sum(map(int, re.findall(r"(\d+) bytes spill stores", report)))
    cells = [
        file.stem,
        len(bounds),
        f"{sum(bound['microseconds'] for bound in bounds):,.0f}",
        longest["set_by"],
        f"{longest['fill']:.0%}",
        max(kernels)[1],
        spilt,
        f"{min(occupancy(*each) for each in kernels):.0%}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    head = ["pipeline", "kernels", "bound, us", "longest is set by", "which fills"]
    head += ["most registers", "spilt bytes", "least occupancy"]
    print(f"| {' | '.join(head)} |\n|{'---|' * len(head)}")
    with tempfile.TemporaryDirectory() as folder:
        for file in pipe_files():
            if file.parent.name in {"applications", "simulation"}:
                print(row_of(file, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
