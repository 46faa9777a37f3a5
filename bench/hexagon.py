"""Counts the `hvx` target's packets beside those of hand-scheduled Halide, under QEMU."""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from example_inputs import inputs_of, result_of
from halide_hvx_candidates import CANDIDATES
from halide_packets import Emulator
from sluice_command import Array, run_on

WIDTH, HEIGHT = 1024, 256


def checked_count(who: str, output: Array, packets: int, expected: Array) -> float:
    if not np.array_equal(output, expected):
        raise SystemExit(f"{who} gives the wrong result")
    return packets * 128 / (WIDTH * HEIGHT)


def table_rows(name: str, emulator: Emulator, folder: Path, lists_all: bool) -> list[str]:
    inputs, result = inputs_of(name, WIDTH, HEIGHT), result_of(name)
    expected, _ = run_on("ref", name, inputs, result, folder)
    output, stats = run_on("hvx", name, inputs, result, folder)
    own = checked_count(f"{name}: Sluice", output, stats["packets"], expected)
    peers = {}
    for label, build in CANDIDATES[name].items():
        output, packets = emulator.call(*build(), list(inputs.values()), like=expected)
        peers[label] = checked_count(f"{name}: Halide ({label})", output, packets, expected)
    ranked = sorted(peers, key=lambda label: peers[label])
    return [
        f"| {name} | {own:.1f} | {peers[label]:.1f} | {own / peers[label]:.2f} | {label} |"
        for label in (ranked if lists_all else ranked[:1])
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("examples", nargs="*", help=f"any of {', '.join(CANDIDATES)}; default all")
    parser.add_argument("--all-schedules", action="store_true", help="not only Halide's best")
    options = parser.parse_args()
    if unknown := [name for name in options.examples if name not in CANDIDATES]:
        parser.error(f"no benchmark for {', '.join(unknown)}; choose from {', '.join(CANDIDATES)}")

    with tempfile.TemporaryDirectory() as folder:
        emulator = Emulator(Path(folder))
        print(f"hvx, emulated: packets per 128 output pixels at {WIDTH}x{HEIGHT}, on one thread\n")
        print("| pipeline | Sluice | Halide | ratio | Halide's schedule |\n|---|---|---|---|---|")
        for name in options.examples or CANDIDATES:
            rows = table_rows(name, emulator, Path(folder), options.all_schedules)
            print(*rows, sep="\n", flush=True)


if __name__ == "__main__":
    main()
