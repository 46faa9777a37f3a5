"""Prints what can be known of the suite on `cuda` without a GPU. None of it is a time."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

from sluice_command import sluice
from workloads import SUITE, workload_of

BLOCK_THREADS = 256
# For one multiprocessor of compute capability 9.0.
MOST_THREADS, REGISTERS, SHARED_BYTES = 2048, 65536, 228 << 10
RESERVED_SHARED_BYTES = 1024


def occupancy(registers: int, shared_bytes: int) -> float:
    allocated = -(-registers // 8) * 8 * BLOCK_THREADS
    blocks = min(REGISTERS // allocated, SHARED_BYTES // (shared_bytes + RESERVED_SHARED_BYTES))
    return min(blocks * BLOCK_THREADS / MOST_THREADS, 1)


def row_of(name: str, folder: Path) -> str:
    work = workload_of(name)
    sizes = [f"--size={size}={value}" for size, value in work.sizes.items()]
    plan = json.loads(sluice("explain", name, "--target=cuda", "--format=json", *sizes))
    traffic = sum(k["estimated_bytes_read"] + k["estimated_bytes_written"] for k in plan["kernels"])

    sluice("compile", name, "--target=cuda", "-o", folder)
    nvcc = ["nvcc", "-arch=sm_90", "-cubin", "--resource-usage", f"{name}.cu"]
    report = subprocess.run(nvcc, cwd=folder, check=True, capture_output=True, text=True).stderr
    used = re.findall(r"Used (\d+) registers(?:.* (\d+) bytes smem)?", report)
    kernels = [(int(registers), int(shared or 0)) for registers, shared in used]
    spilt = sum(map(int, re.findall(r"(\d+) bytes spill stores", report)))
    return (
        f"| {name} | {len(plan['kernels'])} | {traffic / work.floor_bytes():.2f} "
        f"| {max(kernels)[0]} | {spilt} | {min(occupancy(*each) for each in kernels):.0%} |"
    )


def main() -> None:
    print("| pipeline | kernels | traffic over the floor | most registers | spilt bytes |", end="")
    print(f" least occupancy |\n|{'---|' * 6}")
    with tempfile.TemporaryDirectory() as folder:
        for name in SUITE:
            print(row_of(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
