"""A pipeline's parameters together: which argument is which, and the shapes that follow."""

import ctypes
import inspect
import struct
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import GenericAlias
from typing import Any

from ._arrays import Shape
from ._device_array import DeviceArray
from ._errors import ArgumentError
from ._parameters import Array, Parameter, Scalar, as_size, member_of, parameter_from, python_name


class Signature:
    def __init__(self, code: ctypes.CDLL, number: int, described: Mapping[str, Any]) -> None:
        self.name: str = described["name"]
        self.comment: list[str] = described["comment"]
        byte_counts = ctypes.c_int64 * len(described["parameters"])
        self.parameters = [
            parameter_from(self.name, parameter, size)
            for parameter, size in zip(
                described["parameters"],
                byte_counts.in_dll(code, f"sl_python_bytes_{number}"),
                strict=True,
            )
        ]
        self._positions = {each.name: i for i, each in enumerate(self.parameters)}
        self._variables: list[str] = described["shape_variables"]
        self.sizes = [name for name in self._variables if name not in self._positions]
        own = [(i, each) for i, each in enumerate(self.parameters) if not each.is_member]
        self.results = [i for i, each in own if each.is_output]
        # A record's arrays have to come from the caller, even if they are only written.
        self._required = [i for i, each in own if each.is_input or type(each) is Parameter]
        self._optional = [i for i, each in own if i not in self._required and type(each) is Array]
        # The values of a call are its parameters', and then its sizes'.
        self._names = [each.name for each in self.parameters] + self.sizes
        named = [*self._required, *self._optional, *range(len(self.parameters), len(self._names))]
        self._keywords = {python_name(self._names[i]): i for i in named}
        self._members = [
            (i, self._positions[record], path)
            for i, each in enumerate(self.parameters)
            if each.is_member
            for record, path in [each.name.split(".", 1)]
        ]
        # The values that decide the shapes: an array by its own shape, and the rest as they are.
        self._arrays = [i for i, each in enumerate(self.parameters) if type(each) is Array]
        self._numbers = [self._names.index(name) for name in self._variables]
        self._extents_function = getattr(code, f"sl_python_shapes_{number}")
        self._cached_shapes = lru_cache(maxsize=256)(self._shapes_for)

    def bind(self, positional: Sequence[Any], named: Mapping[str, Any]) -> list[Any]:
        """One value for each parameter and size, or None where none is given."""
        if len(positional) > len(self._required):
            names = ", ".join(self._names[i] for i in self._required) or "nothing"
            raise ArgumentError(f"{self.name} takes {names} by position, and the rest by keyword")
        values: list[Any] = [None] * len(self._names)
        for i, value in zip(self._required, positional, strict=False):
            values[i] = value
        for name, value in named.items():
            if name not in self._keywords:
                raise ArgumentError(f"{self.name} takes {', '.join(self._keywords)}, not {name}")
            i = self._keywords[name]
            if values[i] is not None:
                raise ArgumentError(f"{self.name}: {name} is given twice")
            is_size = i >= len(self.parameters) and value is not None
            values[i] = as_size(self.name, name, value) if is_size else value
        for i in self._required:
            if values[i] is None:
                raise self.parameters[i].refusal("is missing")
        for i, record, path in self._members:
            values[i] = member_of(values[record], path)
        return values

    def shapes(self, values: list[Any]) -> dict[int, Shape]:
        """Of each array. It also gives a value to each member that is an array's extent."""
        shapes, deduced = self._cached_shapes(
            tuple([None if values[i] is None else values[i].shape for i in self._arrays]),
            tuple([values[i] for i in self._numbers]),
        )
        for i, word in deduced:
            values[i] = word
        for i, _, _ in self._members:
            if values[i] is None and self.parameters[i].is_used:
                raise self.parameters[i].refusal("is missing")
        return shapes

    def _shapes_for(
        self, given: tuple[Shape | None, ...], numbers: tuple[int | bytes | None, ...]
    ) -> tuple[dict[int, Shape], list[tuple[int, bytes]]]:
        known = dict(zip(self._variables, numbers, strict=True))
        for i, shape in zip(self._arrays, given, strict=True):
            for name, extent in zip(self.parameters[i].variables, shape or (), strict=False):
                if name in known and known[name] is None:
                    known[name] = extent
        words, deduced, told = [], [], []
        for (name, value), i in zip(known.items(), self._numbers, strict=True):
            scalar = self.parameters[i] if i < len(self.parameters) else None
            if value is None and scalar is not None:
                raise scalar.refusal("is missing")
            if value is None:
                raise ArgumentError(f"{self.name}: no argument fixes {name}; give it, as {name}=8")
            if isinstance(scalar, Scalar):
                words.append(value if isinstance(value, bytes) else scalar.accept(value))
                deduced.append((i, words[-1]))
                told.append(f"{name} = {scalar.number_in(words[-1])}")
            else:
                words.append(struct.pack("=i4x", as_size(self.name, name, value)))
                told.append(f"{name} = {value!r}")

        extents = (ctypes.c_int64 * sum(len(each.variables) for each in self.parameters))()
        self._extents_function(b"".join(words), extents)
        remaining = iter(extents)
        shapes = {}
        where = f" ({', '.join(told)})" if told else ""
        for i, shape in zip(self._arrays, given, strict=True):
            array = self.parameters[i]
            shapes[i] = tuple(next(remaining) for _ in array.variables)
            matters = array.is_used or (isinstance(array, Array) and array.is_embedded)
            if min(shapes[i]) < 0:
                raise array.refusal(f"cannot have the shape {list(shapes[i])}{where}")
            if matters and shape is not None and shape != shapes[i]:
                raise array.refusal(f"must be {array.type}{where}, but has the shape {list(shape)}")
        return shapes, deduced

    def for_python(self, is_on_device: bool) -> inspect.Signature:
        def declared(i: int) -> inspect.Parameter:
            name = python_name(self._names[i])
            annotation = self.parameters[i].annotation if i < len(self.parameters) else int
            if i in self._required:
                kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
                return inspect.Parameter(name, kind, annotation=annotation)
            return inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation | None
            )

        results = tuple(
            DeviceArray if is_on_device and i in self._optional else self.parameters[i].annotation
            for i in self.results
        )
        returned = GenericAlias(tuple, results) if len(results) > 1 else next(iter(results), None)
        return inspect.Signature(
            list(map(declared, self._keywords.values())), return_annotation=returned
        )

    def documentation(self) -> str:
        """The `///` comments, with a table of the parameters."""
        listed = [each for each in self.parameters if each.is_used]
        width = max((len(each.name) for each in listed), default=0)
        lines = [*self.comment, ""] if self.comment else []
        for each in listed:
            direction = "in" * each.is_input + "out" * each.is_output
            lines.append(f"{each.name:{width}}  {direction:5}  {each.type}")
            lines += [f"    {line}" for line in each.comment]
        return "\n".join(lines)
