"""A pipeline's arguments in host memory: stored or seeded, and compared."""

from __future__ import annotations

import ctypes
import math
import mmap
import struct
from ctypes import c_double, c_int64, c_uint64, c_void_p
from typing import Any

from bundle_folder import Json

#: In the order of the runtime's sl_type, with the codes of `struct`.
TYPES = {
    "bool": "?", "u8": "B", "i8": "b", "u16": "H", "i16": "h", "u32": "I", "i32": "i",
    "u64": "Q", "i64": "q", "f16": "e", "f32": "f", "f64": "d",
}  # fmt: skip
#: What lies between rows, and in an output before the call.
CANARY = 0xA5


class Wrong(Exception):
    """A call failed, or gave a wrong result."""


class Margin(ctypes.Structure):
    _fields_ = [
        ("least", c_void_p),
        ("most", c_void_p),
        ("absolute", c_double),
        ("relative", c_double),
        ("scale", c_double),
    ]


class Differences(ctypes.Structure):
    _fields_ = [(n, c_int64) for n in ("unequal", "wrong", "first")] + [("largest", c_double)]


class Block:
    """Memory that starts on a page."""

    def __init__(self, size: int, contents: bytes = b"") -> None:
        self.size = size
        self.memory = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
        self.memory.write(contents)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self.memory))


class Argument:
    """`parameter` and `place` are entries of pipeline.json."""

    def __init__(self, support: ctypes.CDLL, parameter: Json, place: Json) -> None:
        self.support, self.parameter, self.place = support, parameter, place
        self.name: str = parameter["name"]
        self.shape: list[int] = place["shape"]
        self.code = TYPES[parameter["type"]]
        self.type = list(TYPES).index(parameter["type"])
        self.element = struct.calcsize(self.code)
        self.size: int = place.get("bytes", math.prod(self.shape) * self.element)
        #: What the call is given, if it is an input, and what it should leave.
        self.before: Block | None = None
        self.expected: Block | None = None
        #: The least and the most that rounding allows, if it can move any element.
        self.bounds: list[Block] = []

    def load(self, stored: bytes) -> None:
        blocks = {
            key: Block(self.size, stored[self.place[key] : self.place[key] + self.size])
            for key in ("before", "after", "least", "most")
            if key in self.place
        }
        self.before = blocks.get("before")
        self.expected = blocks.get("after") if self.parameter["output"] else self.before
        self.bounds = [blocks[key] for key in ("least", "most") if key in blocks]

    def seed(self, seed: int) -> None:
        if not self.parameter["input"]:
            return
        self.before = Block(self.size, bytes.fromhex(self.place.get("value", "")))
        if self.shape and self.parameter["used"]:
            keys = ("low", "high", "per_row", "per_column", "diagonal")
            pattern = (c_double * len(keys))(*(self.parameter["fill"].get(k, 0) for k in keys))
            self.support.sl_bundle_fill(
                self.type,
                c_void_p(self.before.address),
                c_int64(self.size // self.element),
                c_int64(self.shape[-1]),
                c_uint64(seed),
                pattern,
            )

    def reset(self, block: Block) -> None:
        if self.before:
            ctypes.memmove(block.address, self.before.address, self.size)
        else:
            ctypes.memset(block.address, CANARY, self.size)

    def value_at(self, address: int, index: int = 0) -> Any:  # noqa: ANN401
        data = ctypes.string_at(address + index * self.element, self.element)
        return struct.unpack(self.code, data)[0]

    def position(self, index: int) -> list[int]:
        index -= self.place.get("offset", 0) // self.element
        dense = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        position = []
        for stride in self.place.get("strides", dense):
            step, index = divmod(index, max(stride, 1))
            position.append(step)
        return position

    def compare(self, actual: int, oracle: str, slack: float = 1) -> Json:
        """Raises Wrong unless the memory at `actual` holds what is expected."""
        assert self.expected
        expected, count = c_void_p(self.expected.address), self.size // self.element
        margin = Margin(*(each.address for each in self.bounds))
        share = 0 if oracle == "ref" else self.parameter["share"] * slack
        is_rounded = share > 0 and not self.parameter["type"].startswith("f")
        if share > 0:
            self.support.sl_bundle_mean_magnitude.restype = c_double
            margin.scale = self.support.sl_bundle_mean_magnitude(
                self.type, expected, c_int64(count)
            )
            margin.absolute, margin.relative = is_rounded, share
        self.support.sl_bundle_compare.restype = Differences
        found = self.support.sl_bundle_compare(
            self.type, expected, c_void_p(actual), c_int64(count), ctypes.byref(margin)
        )
        if found.wrong:
            raise Wrong(
                f"{self.name}{self.position(found.first)} of {self.shape} is "
                f"{self.value_at(actual, found.first)}, but {oracle} gives "
                f"{self.value_at(self.expected.address, found.first)}; {found.wrong} are wrong"
            )
        # Rounding tips a few integers over. A fault in it tips about half of them.
        if is_rounded and found.unequal > count * slack / 100:
            raise Wrong(f"{found.unequal} of {self.name}'s {count} elements differ from {oracle}")
        return {"unequal": found.unequal, "largest_error": found.largest}
