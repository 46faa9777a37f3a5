"""A .pipe file as an object whose attributes are its pipelines."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from ._cache import is_emulated
from ._errors import ArgumentError, SluiceWarning
from ._parameters import python_name
from ._pipeline import Pipeline, pipelines_of
from ._source import Report, Source

PathLike = str | os.PathLike[str]


class Module:
    """What `load` returns. Each pipeline is an attribute, and also an item by its name."""

    def __init__(self, source: Source) -> None:
        self.__source = source
        self.__pipelines = pipelines_of(source)
        vars(self).update({python_name(name): each for name, each in self.__pipelines.items()})

    def explain(self, target: str | None = None, /, **sizes: int) -> Report:
        """That of the file's last pipeline."""
        return list(self.__pipelines.values())[-1].explain(target, **sizes)

    def __getattr__(self, name: str) -> Pipeline:
        names = ", ".join(self.__pipelines)
        raise AttributeError(f"{self.__source.path} exports no pipeline '{name}'; it has {names}")

    def __getitem__(self, name: str) -> Pipeline:
        return self.__pipelines[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.__pipelines)

    def __repr__(self) -> str:
        return f"<sluice module {self.__source.path}, on {self.__source.target}: {', '.join(self)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self.__source,)


def _absolute(paths: PathLike | Iterable[PathLike]) -> tuple[str, ...]:
    listed = [paths] if isinstance(paths, str | os.PathLike) else paths
    return tuple(os.path.join(os.getcwd(), path) for path in listed)


def load(
    path: PathLike,
    target: Literal["c", "cuda", "opencl"] = "c",
    *,
    defines: Mapping[str, bool | int | float | str] | None = None,
    include: PathLike | Iterable[PathLike] = (),
    link: PathLike | Iterable[PathLike] = (),
    strict_fp: bool = False,
) -> Module:
    """Compiles a .pipe file, unless that has been done, and returns its pipelines.

    `defines` replaces a `const` or a `type`, as -D does. `include` has folders for `use` and
    `import`, and `link` the C files or libraries that define host calls. `strict_fp` gives floats
    the bits of the reference interpreter.
    """
    if target not in ("c", "cuda", "opencl"):
        raise ArgumentError(f"the target must be 'c', 'cuda' or 'opencl', not {target!r}")
    replacements = tuple(
        f"{name}={value if isinstance(value, str) else str(value).lower()}"
        for name, value in (defines or {}).items()
    )
    source = Source(
        _absolute(path)[0], target, _absolute(include), replacements, _absolute(link), strict_fp
    )
    module = Module(source)
    if is_emulated(source):
        warnings.warn(
            "there is no GPU, so cuda is emulated on the CPU", SluiceWarning, stacklevel=2
        )
    return module
