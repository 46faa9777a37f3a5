"""Runs clang-tidy on each source, unless it passed before with every byte that it reads the same.

    tidy.py CONFIG SOURCE... [-- FLAG...]

With no flags, a source gets those of build/compile_commands.json. It runs from the project's root,
and what it remembers is in the user's cache folder, so that it serves a new clone too.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

TIDY = "clang-tidy-19"
ROOT = Path.cwd()
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "sluice" / "tidy"


@cache
def digest(path: str) -> str:
    file = Path(path)
    return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else "missing"


@cache
def version() -> str:
    return subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True).stdout


@cache
def build_commands() -> dict[Path, str]:
    entries = json.loads(Path("build/compile_commands.json").read_text())
    return {Path(entry["file"]).resolve(): entry["command"] for entry in entries}


def build_flags(source: str) -> list[str]:
    """Leaves out the precompiled header, which would hide a missing #include."""
    words = iter(shlex.split(build_commands()[Path(source).resolve()])[1:])
    flags = []
    for word in words:
        if word in ("-include-pch", "-o", "-c"):
            next(words)
        else:
            flags.append(word)
    return flags


def portable(text: str) -> str:
    return text.replace(f"{ROOT}/", "./").replace(str(ROOT), ".")


def files_in(rule: str) -> list[str]:
    """The prerequisites of a Makefile's rule."""
    words = re.findall(r"(?:\\ |[^\s\\])+", rule.split(": ", 1)[1])
    return [portable(word.replace("\\ ", " ")) for word in words]


def passes(config: str, source: str, flags: list[str]) -> bool:
    command = [TIDY, "--quiet", f"--config-file={config}", source, "--", *flags]
    identity = [version(), digest(config), digest(source), *map(portable, command)]
    record = PASSED / hashlib.sha256("\0".join(identity).encode()).hexdigest()
    if record.exists():
        known = json.loads(record.read_text())
        if all(digest(path) == before for path, before in known.items()):
            return True
    with tempfile.TemporaryDirectory(dir=PASSED) as folder:
        rule = Path(folder) / "rule"
        run = subprocess.run([*command, f"-Wp,-MD,{rule}"], capture_output=True, text=True)
        if run.returncode != 0:
            print(run.stdout + run.stderr, flush=True)
            return False
        print(f"clang-tidy passes {source}", flush=True)
        aside = Path(folder) / "record"
        aside.write_text(json.dumps({path: digest(path) for path in files_in(rule.read_text())}))
        aside.replace(record)
    return True


def main(arguments: list[str]) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    config, *sources = arguments[:end]
    flags = arguments[end + 1 :]
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(
            pool.map(lambda source: passes(config, source, flags or build_flags(source)), sources)
        )
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
