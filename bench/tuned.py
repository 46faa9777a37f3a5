"""Sets the default plans of five programs beside the best that `sluice tune` finds on `c`."""

import argparse
import os
import re

from sluice_command import ROOT, sluice
from timing import THREADS

FOLDER = ROOT / "bench" / "held_out"
SIZES = "--size=H=1536", "--size=W=2560"
SCALARS = {"wiener": ["--in=noise=400"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", default="30", help="for each program")
    options = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = str(THREADS)

    print("| pipeline | the tuner's best over the default | with |\n|---|---|---|")
    for pipe in sorted(FOLDER.glob("*.pipe")):
        given = [*SIZES, *SCALARS.get(pipe.stem, []), f"--seconds={options.seconds}"]
        printed = sluice("tune", pipe, "--target=c", *given)
        ratio = re.search(r"which is ([\d.]+) of", printed)
        lines = " ".join(re.findall(r"^ +(\w.*;)$", printed, re.MULTILINE))
        cells = f"{float(ratio[1]):.2f} | `{lines}`" if ratio else "1 | no faster plan"
        print(f"| {pipe.stem} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
