"""A pipeline as a Python function."""

import ctypes
import inspect
import json
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ._cache import Version, is_emulated, library_for
from ._call import call
from ._errors import CompileError
from ._library import Library
from ._signature import Signature
from ._source import Report, Source


class Pipeline:
    """Call it with its inputs. Outputs and sizes may be given by keyword."""

    def __init__(
        self,
        source: Source,
        version: Version,
        library: Library,
        number: int,
        described: Mapping[str, Any],
    ) -> None:
        self._source = source
        self._version = version
        self._library = library
        self._signature = Signature(library.code, number, described)
        function = getattr(library.code, f"sl_python_pipeline_{number}")
        self._function = ctypes.cast(function, ctypes.c_void_p).value or 0
        self.__name__ = self._signature.name
        self.__doc__ = self._signature.documentation()

    def __call__(self, /, *inputs: Any, **named: Any) -> Any:
        return call(self._library, self._function, self._signature, inputs, named)

    @cached_property
    def __signature__(self) -> inspect.Signature:
        return self._signature.for_python(self._source.target != "c")

    def explain(self, target: str | None = None, /, **sizes: int) -> Report:
        """The kernels and the copies, each with its reason. The target may be any, `hvx` too."""
        if not self._version.is_current(self._source):
            raise CompileError(f"{self._source.path} has changed, or what it needs; load it again")
        return self._source.explain(self.__name__, target or self._source.target, sizes)

    def stats(self) -> dict[str, int]:
        """Launches, copies and allocations so far: on the device or, for `c`, on this thread."""
        with self._library.context() as context:
            return context.stats()

    def __repr__(self) -> str:
        return f"<sluice pipeline {self.__name__} of {self._source.path}, on {self._source.target}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _loaded, (self._source, self.__name__)


def pipelines_of(source: Source) -> dict[str, Pipeline]:
    code, version = library_for(source)
    library = Library(code, source.target, is_emulated(source))
    described = json.loads(ctypes.c_char_p.in_dll(code, "sl_python_description").value or b"")
    return {
        each["name"]: Pipeline(source, version, library, number, each)
        for number, each in enumerate(described)
    }


def _loaded(source: Source, name: str) -> Pipeline:
    return pipelines_of(source)[name]
