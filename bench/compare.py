"""Times the `c` target beside hand-scheduled Halide."""

import argparse
import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import halide as hl
import numpy as np

from example_inputs import inputs_of, result_of
from halide_pipelines import ALGORITHMS, Algorithm, schedules
from sluice_command import Array, run_on, sluice

THREADS = 2
WIDTH, HEIGHT = 2560, 1536
ROUNDS, CALLS_PER_ROUND = 15, 20


def sluice_call(name: str, image: Array, output: Array, folder: Path) -> Callable[[], object]:
    sluice("compile", name, "--target", "c", "-o", folder)
    # The runtime is header-only, so Python needs a function of its own to get a context.
    (folder / "context.c").write_text(
        '#include "sluice.h"\nvoid *context(void) { return sl_context_create(); }\n'
    )
    flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC", "-o", f"{name}.so"]
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, *flags, f"{name}.c", "context.c"], check=True, cwd=folder)
    library = ctypes.CDLL(str(folder / f"{name}.so"))
    library.context.restype = ctypes.c_void_p
    pointers = [library.context(), image.ctypes.data, output.ctypes.data]
    return partial(library[f"{name}_host"], *map(ctypes.c_void_p, pointers), HEIGHT, WIDTH)


def halide_call(algorithm: Algorithm, image: Array, output: Array) -> Callable[[], object]:
    function = algorithm.output.compile_to_callable([algorithm.source])
    return partial(function, hl.Buffer(image), hl.Buffer(output))


def check(who: str, call: Callable[[], object], output: Array, expected: Array) -> None:
    output.fill(0)
    call()
    tolerance = 1e-4 * np.abs(expected).max() if expected.dtype.kind == "f" else 0
    if not np.allclose(output, expected, rtol=0, atol=tolerance):
        raise SystemExit(f"{who} gives the wrong result")


def median_ms(call: Callable[[], object]) -> float:
    # The other side's threads spin for a while after their last call.
    time.sleep(0.05)
    times = []
    for _ in range(CALLS_PER_ROUND):
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def compare_on_cpu(name: str, folder: Path) -> str:
    inputs = inputs_of(name, WIDTH, HEIGHT)
    (image,) = inputs.values()
    expected, _ = run_on("ref", name, inputs, result_of(name), folder)
    output = np.empty_like(expected)
    ours = sluice_call(name, image, output, folder)
    peers = {label: halide_call(algorithm, image, output) for label, algorithm in schedules(name)}
    for who, call in {"Sluice": ours, **peers}.items():
        check(f"{name}: {who}", call, output, expected)

    best = min(peers, key=lambda label: min(median_ms(peers[label]) for _ in range(5)))
    rounds = [(median_ms(ours), median_ms(peers[best])) for _ in range(ROUNDS)]
    own, peer = (statistics.median(times) for times in zip(*rounds, strict=True))
    low, middle, high = statistics.quantiles((a / b for a, b in rounds), n=4)
    return f"| {name} | {own:.2f} | {peer:.2f} | {middle:.2f} ({low:.2f} to {high:.2f}) | {best} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ALGORITHMS, help="measure one pipeline")
    only = parser.parse_args().only
    names = [only] if only else list(ALGORITHMS)
    os.environ["OMP_NUM_THREADS"] = os.environ["HL_NUM_THREADS"] = str(THREADS)

    with tempfile.TemporaryDirectory() as folder:
        print(f"c, at {WIDTH}x{HEIGHT} on {THREADS} threads\n")
        print("| pipeline | Sluice, ms | Halide, ms | ratio (quartiles) | Halide's best schedule |")
        print("|---|---|---|---|---|")
        for name in names:
            print(compare_on_cpu(name, Path(folder)), flush=True)


if __name__ == "__main__":
    main()
