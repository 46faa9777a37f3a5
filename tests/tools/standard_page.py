"""Prints the standard library's page, from its comments."""

import re
import textwrap
from pathlib import Path

INTRODUCTION = """# Standard library

These files come with the compiler: `use "std/filter.pipe";`. They are written in
[the language](language.md), and their source is in `std/`, from whose comments this page is made.
A definition of your own hides one of theirs that has its name. What is said to be as in OpenCV,
SciPy or NumPy is tested against it: integers exactly unless it says otherwise, and floats to within
rounding.
"""
DEFINITION = re.compile(r"((?:^///.*\n)+)^((?:fn|pipeline) [^{]*?)\s*\{", re.MULTILINE)


def prose(comment: str) -> str:
    words = re.sub(r"^/+", "", comment, flags=re.MULTILINE).split()
    return textwrap.fill(" ".join(words), 100, break_long_words=False, break_on_hyphens=False)


def section(path: Path) -> str:
    text = path.read_text()
    lead = re.match(r"(?:// .*\n)*", text)
    parts = [f"## std/{path.name}", prose(lead.group() if lead else "")]
    for comment, signature in DEFINITION.findall(text):
        parts += [f"```signature\n{signature}\n```", prose(comment)]
    return "\n\n".join(parts)


def main() -> None:
    files = sorted((Path(__file__).parents[2] / "std").glob("*.pipe"))
    print(INTRODUCTION, "\n\n".join(map(section, files)), sep="\n")


if __name__ == "__main__":
    main()
