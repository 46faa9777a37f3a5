"""Counts the lines that each target's file has, for the examples and the applications."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from sluice_command import ROOT, SLUICE

ENDINGS = {"c": ".c", "cuda": ".cu", "opencl": ".cl", "hvx": "_hvx.c"}


def found(pipe: Path, used: str) -> Path:
    return (Path(__file__).parents[1] if used.startswith("std/") else pipe.parent) / used


def source_lines(pipe: Path) -> int:
    """With those of the files that it uses."""
    text = pipe.read_text()
    used = re.findall(r'^use "(.*)";', text, re.MULTILINE)
    return len(text.splitlines()) + sum(source_lines(found(pipe, name)) for name in used)


def generated_lines(pipe: Path, folder: Path) -> dict[str, int]:
    options = ["--target", ",".join(ENDINGS), "--runtime", "external", "-o", str(folder)]
    subprocess.run([SLUICE, "compile", pipe, *options], check=True, capture_output=True)
    return {
        target: len((folder / f"{pipe.stem}{ending}").read_text().splitlines())
        for target, ending in ENDINGS.items()
    }


def main() -> None:
    examples = ROOT / "examples"
    pipes = [*examples.glob("*.pipe"), *examples.glob("applications/*.pipe")]
    with tempfile.TemporaryDirectory() as folder:
        counts = {pipe: generated_lines(pipe, Path(folder)) for pipe in sorted(pipes)}
    print("| target | median lines | within the aim | furthest from it |\n|---|---|---|---|")
    for target in ENDINGS:
        aims = {
            pipe: (120 + 12 * source_lines(pipe)) * (2 if target == "hvx" else 1) for pipe in pipes
        }
        shares = {pipe: lines[target] / aims[pipe] for pipe, lines in counts.items()}
        worst = max(shares, key=shares.__getitem__)
        median = statistics.median_low(lines[target] for lines in counts.values())
        within = sum(share <= 1 for share in shares.values())
        print(
            f"| `{target}` | {median} | {within} of {len(pipes)} "
            f"| {worst.stem}: {counts[worst][target]}, for an aim of {aims[worst]} |"
        )


if __name__ == "__main__":
    main()
