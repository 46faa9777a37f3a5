"""Plants faults in the passes, one at a time, and checks that random programs catch each.

Usage: plant_faults.py BUILD [PASS ...]. The sources and the build are left as they are.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
MOST_PROGRAMS = 1200


class Fault(NamedTuple):
    file: str
    target: str
    old: str
    new: str


FAULTS = [
    # Division rounds towards zero.
    Fault("legalize", "c", "if (ranges_.of(e->args[0]).lo >= 0 && ranges_", "if (ranges_"),
    # A minimum or a maximum is dropped although its operands' ranges overlap.
    Fault("simplify", "c", "if (a.hi <= b.lo)", "if (a.hi <= b.hi)"),
    # A reduction's step is ignored.
    Fault("unroll", "c", "i += range.step", "i++"),
    # The loop without borders runs one column too far.
    Fault("interior", "c", "extent - most + (slope - 1)", "extent - most + slope"),
    # A scatter writes targets that are outside its array.
    Fault("borders", "c", "if (!is_inside) tests.push_back", "if (false) tests.push_back"),
    # Two different reads of an inlined stage share one value.
    Fault("inlining", "c", "binding.read && equal(binding.read, read)", "binding.read"),
    # An update is done in place although it reads other elements.
    Fault("collisions", "c", "if (are_own(read->args))", "if (!read->args.empty())"),
    # A border's constant is left out of the values that an array can give.
    Fault("find_value_ranges", "c", "if (border.outside)", "if (border.outside && false)"),
    # A copy that one branch made is taken as made.
    Fault("prune_transfers", "cuda", "meet(then, flow(", "then ? then : meet(then, flow("),
    # Threads read a tile before it is whole.
    Fault("lower_step", "cuda", "{}).empty()) block.emplace_back(Barrier{});", "{}).empty()) {}"),
]


def build_sweep(build: Path, fault: Fault, folder: Path) -> Path:
    """An object that is linked first takes the place of the library's."""
    (source,) = (ROOT / "passes").rglob(f"{fault.file}.cpp")
    text = source.read_text()
    if text.count(fault.old) != 1:
        raise SystemExit(f"{source} must have `{fault.old}` once")
    planted, program = folder / source.name, folder / "sweep"
    planted.write_text(text.replace(fault.old, fault.new))
    entries = json.loads((build / "compile_commands.json").read_text())
    command = shlex.split(next(e["command"] for e in entries if Path(e["file"]) == source))
    flags = command[: command.index("-o")]
    subprocess.run([*flags, "-w", "-c", planted, "-o", folder / "planted.o"], check=True)
    steps = subprocess.check_output(["ninja", "-t", "commands", "-s", "sluice_sweep"], cwd=build)
    link = [word for word in shlex.split(steps.decode()) if word not in (":", "&&")]
    link[link.index("-o") + 1] = str(program)
    subprocess.run([link[0], folder / "planted.o", *link[1:]], cwd=build, check=True)
    return program


def first_failure(sweep: Path, target: str) -> str | None:
    command = [str(sweep), target, "0", str(MOST_PROGRAMS)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout or []:
            if re.match(r"seed \d+: (wrong|broken)", line):
                process.kill()
                return line.strip()
    return None


def main() -> int:
    build, only = Path(sys.argv[1]).resolve(), sys.argv[2:]
    missed = 0
    for fault in FAULTS:
        if only and fault.file not in only:
            continue
        with tempfile.TemporaryDirectory() as folder:
            failure = first_failure(build_sweep(build, fault, Path(folder)), fault.target)
        print(f"{fault.file} on {fault.target}: {failure or 'MISSED'}", flush=True)
        missed += failure is None
    return missed


if __name__ == "__main__":
    sys.exit(main())
