"""A .pipe file with its options, and the compiler that reads it."""

import html
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ._errors import ArgumentError, CompileError, MissingToolError


@cache
def compiler() -> Path:
    """The one that was installed with this package, whatever the PATH has."""
    for prefix in Path(os.path.abspath(__file__)).parents:
        if (prefix / "bin/sluice").is_file():
            return prefix / "bin/sluice"
    raise MissingToolError(f"no folder above {__file__} has bin/sluice; install Sluice again")


@dataclass(frozen=True)
class Source:
    """Its paths are absolute."""

    path: str
    target: str
    include: tuple[str, ...]
    defines: tuple[str, ...]
    link: tuple[str, ...]
    strict_fp: bool

    def run(self, command: str, target: str, *more: str) -> tuple[bytes, str]:
        """The compiler's output, and its warnings."""
        words = [str(compiler()), command, self.path, "--target", target, "--color", "never", *more]
        for flag, values in ("-I", self.include), ("-D", self.defines):
            words += [word for value in values for word in (flag, value)]
        if self.strict_fp:
            words.append("--strict-fp")
        done = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
        messages = done.stderr.decode(errors="replace").rstrip()
        if done.returncode != 0:
            kind = {2: ArgumentError, 3: MissingToolError}.get(done.returncode, CompileError)
            raise kind(messages or f"the compiler stopped with the status {done.returncode}")
        return done.stdout, messages

    def explain(self, pipeline: str, target: str, sizes: Mapping[str, int]) -> "Report":
        flags = ["--pipeline", pipeline, *(f"--size={name}={n}" for name, n in sizes.items())]
        text, page = (
            self.run("explain", target, *flags, "--format", form)[0].decode(errors="replace")
            for form in ("text", "html")
        )
        return Report(text, page)


@dataclass(frozen=True)
class Report:
    """What `sluice explain` says. It prints as `text`, and a notebook shows the page `html`."""

    text: str
    html: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles to itself, and the base keeps its links inside.
        page = self.html.replace("<head>", '<head><base href="about:srcdoc">', 1)
        return (
            f'<iframe title="Sluice report" sandbox="allow-scripts" srcdoc="{html.escape(page)}" '
            'style="width: 100%; height: 80vh; border: 0"></iframe>'
        )
