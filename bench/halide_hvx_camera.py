"""The programs of `dsp` in Halide for HVX, each with one plain vectorised schedule."""

from collections.abc import Callable, Mapping
from typing import Any

import halide as hl
import numpy as np

from halide_hvx_pipelines import total
from halide_hvx_schedules import VECTOR_BYTES, c, lane, stage, table_input, x, y
from sluice_command import Array

Inputs = Mapping[str, Any]


class Arrays:
    """Halide is told each input's extents, and that it is dense and aligned."""

    def __init__(self) -> None:
        self.parameters: list[hl.ImageParam] = []
        self.values: list[Array] = []

    def __call__(self, value: Array) -> hl.ImageParam:
        element = (hl.Int if value.dtype.kind == "i" else hl.UInt)(8 * value.itemsize)
        self.parameters.append(table_input(element, *reversed(value.shape)))
        self.values.append(value)
        return self.parameters[-1]

    def clamped(self, value: Array) -> hl.Func:
        return hl.BoundaryConditions.repeat_edge(self(value))


def in_vectors(value: hl.Expr, lanes: int = VECTOR_BYTES) -> hl.Func:
    return stage(value).vectorize(x, lanes)


def mirror_rows(array: Arrays, given: Inputs) -> hl.Func:
    return in_vectors(array(given["src"])[given["src"].shape[1] - 1 - x, y])


def rotate90(array: Arrays, given: Inputs) -> hl.Func:
    return in_vectors(array(given["src"])[y, given["src"].shape[0] - 1 - x])


def unpacked(raw: hl.ImageParam) -> hl.Expr:
    low = raw[x / 4 * 5 + 4, y] >> hl.u8(2 * (x % 4))
    return hl.u16(raw[x / 4 * 5 + x % 4, y]) << 2 | hl.u16(low & 3)


def in_fours(func: hl.Func) -> hl.Func:
    """Halide cannot compile the unpacking unless each of a group's four pixels has a vector."""
    return func.align_bounds(x, 4).split(x, x, lane, 4).unroll(lane).vectorize(x, 64)


def raw10(array: Arrays, given: Inputs) -> hl.Func:
    return in_fours(stage(unpacked(array(given["raw"]))))


def between(cell: Callable[[hl.Expr], hl.Expr], position: hl.Var) -> hl.Expr:
    share = position % 32
    return (hl.i32(cell(position / 32)) * (32 - share) + cell(position / 32 + 1) * share) >> 5


def shade(array: Arrays, given: Inputs) -> hl.Func:
    src, grid = array(given["src"]), array.clamped(given["grid"])
    down = stage(hl.u16(between(lambda row: grid[x, row], y)))
    gain = hl.u32(between(lambda column: down[column, y], x))
    dst = in_vectors(hl.u16_sat(hl.u32(src[x, y]) * gain >> 10), 64)
    down.compute_at(dst, y)
    return dst


def q31(array: Arrays, given: Inputs) -> hl.Func:
    product = hl.rounding_mul_shift_right(array(given["acc"])[x, y], given["mult"], 31)
    return in_vectors(hl.i8_sat(product))


def conv_i8(array: Arrays, given: Inputs) -> hl.Func:
    """The weights come in the order that vrmpy wants."""
    src = hl.BoundaryConditions.constant_exterior(array(given["src"]), hl.i8(given["zin"]))
    w = array(np.ascontiguousarray(given["w"].reshape(32, 72, 4).transpose(1, 0, 2)))
    folded = given["bias"] - given["zin"] * given["w"].sum((1, 2, 3), dtype=np.int32)
    bias, mult, shift = array(folded), array(given["mult"]), array(given["shift"])
    padded, acc, dst = hl.Func(), hl.Func(), hl.Func()
    padded[c, x, y] = src[c, x, y]
    r = hl.RDom([(0, 4), (0, 8), (0, 3), (0, 3)])
    acc[c, x, y] = bias[c]
    pixel = padded[4 * r.y + r.x, x + r.z - 1, y + r.w - 1]
    acc[c, x, y] += hl.i32(pixel) * w[r.x, c, (3 * r.w + r.z) * 8 + r.y]
    high = hl.rounding_mul_shift_right(acc[c, x, y], mult[c], 31)
    mask = (1 << shift[c]) - 1
    rounds_up = (high & mask) > (mask >> 1) + hl.i32(high < 0)
    dst[c, x, y] = hl.i8_sat((high >> shift[c]) + hl.i32(rounds_up) + given["zout"])
    dst.bound(c, 0, 32).vectorize(c)
    padded.compute_root().vectorize(c)
    acc.compute_at(dst, x).vectorize(c)
    acc.update().reorder(r.x, c, r.y, r.z, r.w).atomic().vectorize(r.x).vectorize(c).unroll(r.y)
    return dst


def align(array: Arrays, given: Inputs) -> hl.Func:
    a, b = array(given["a"]), stage(array.clamped(given["b"])[x, y])
    rows, columns, offsets = hl.RDom([(0, 16)]), hl.RDom([(0, 16)]), hl.RDom([(0, 81)])
    down, cost = hl.Func(), hl.Func()
    row = 16 * y + rows.x
    down[x, y, c] = hl.sum(hl.u16(hl.absd(a[x, row], b[x + c % 9 - 4, row + c / 9 - 4])))
    cost[x, y, c] = hl.sum(down[16 * x + columns.x, y, c])
    best = in_vectors(hl.u8(hl.argmin(cost[x, y, offsets.x])[0]), 32)
    b.compute_root().vectorize(x, VECTOR_BYTES)
    down.compute_at(best, y).vectorize(x, VECTOR_BYTES)
    return best


def refine(array: Arrays, given: Inputs) -> hl.Func:
    a, b = array.clamped(given["a"]), stage(array.clamped(given["b"])[x, y])
    gy, gx = array(given["gy"]), array(given["gx"])
    r = hl.RDom([(0, 16), (0, 16)])
    cost = stage(hl.i32(0))
    column, row = 8 * x + r.x, 8 * y + r.y
    cost[x, y] += hl.i32(hl.absd(a[column, row], b[column + gx[x, y], row + gy[x, y]]))
    cost.update().atomic().vectorize(r.x)
    b.compute_root().vectorize(x, 64)
    return cost


def box(array: Arrays, given: Inputs) -> hl.Func:
    """Its radius is a constant, and each window is added up in full."""
    src, side = stage(array.clamped(given["src"])[x, y]), 2 * given["r"] + 1
    across, down = (hl.RDom([(-given["r"], side)]) for _ in range(2))
    rows = stage(hl.sum(hl.u16(src[x + across.x, y])))
    dst = in_vectors(hl.u8(hl.sum(rows[x, y + down.x]) / side**2))
    rows.compute_root().vectorize(x, VECTOR_BYTES)
    src.compute_at(rows, y).vectorize(x, VECTOR_BYTES)
    return dst


def lanczos_tables(size: int, new_size: int) -> tuple[Array, Array]:
    scale = size / new_size
    centres = (np.arange(new_size) + 0.5) * scale
    first = np.floor(centres - 3 * scale + 0.5)
    taps = np.arange(6 * -(-size // new_size) + 1)[:, None]
    distance = (first + taps + 0.5 - centres) / scale
    weights = np.where(abs(distance) < 3, np.sinc(distance) * np.sinc(distance / 3), 0)
    return first.astype("i2"), np.round(4096 * weights / weights.sum(0)).astype("i2")


def lanczos(array: Arrays, given: Inputs) -> hl.Func:
    """It is given the tables that Sluice caches."""
    height, width = given["src"].shape
    src = array(given["src"])
    (top, down), (left, across) = (
        lanczos_tables(height, given["OH"]),
        lanczos_tables(width, given["OW"]),
    )
    y0, wy, x0, wx = map(array, (top, down, left, across))
    j, i = hl.RDom([(0, len(down))]), hl.RDom([(0, len(across))])
    term = hl.i32(wy[y, j.x]) * src[x, hl.clamp(y0[y] + j.x, 0, height - 1)]
    rows = stage(hl.u8_sat((hl.sum(term) + 2048) >> 12))
    term = hl.i32(wx[x, i.x]) * rows[hl.clamp(x0[x] + i.x, 0, width - 1), y]
    dst = in_vectors(hl.u8_sat((hl.sum(term) + 2048) >> 12))
    rows.compute_at(dst, y).vectorize(x, VECTOR_BYTES)
    return dst


def isp(array: Arrays, given: Inputs) -> hl.Func:
    """It is given the curve, and makes only the luma."""
    height, width = given["H"], given["W"]
    raw, shading, ccm = array(given["raw"]), array.clamped(given["shading"]), array(given["ccm"])
    curve = array(np.round(255 * (np.arange(1024) / 1023) ** given["gamma"]).astype("u1"))
    down = hl.Func()
    down[x, y, c] = between(lambda row: shading[x, row, c], y)
    gain = between(lambda column: down[column, y, y % 2 * 2 + x % 2], x)
    pixels = stage(unpacked(raw))
    level = hl.max(hl.i32(pixels[x, y]) - given["black"], 0)
    shaded = stage(hl.u16(hl.min((level * gain + 512) >> 10, 1023)))
    b = stage(hl.BoundaryConditions.mirror_interior(shaded, [(0, width), (0, height)])[x, y])
    sides, ends = b[x - 1, y] + b[x + 1, y], b[x, y - 1] + b[x, y + 1]
    corners = total(b[x + i, y + j] for i in (-1, 1) for j in (-1, 1))
    kinds = [b[x, y], (sides + 1) >> 1, (ends + 1) >> 1, (corners + 2) >> 2]
    place = y % 2 * 2 + x % 2
    green = hl.select((x + y) % 2 == 0, (sides + ends + 2) >> 2, b[x, y])
    # Inlined, these come out wrong on HVX.
    colours = [stage(each) for each in (hl.mux(place, kinds), green, hl.mux(place, kinds[::-1]))]

    def toned(row: int) -> hl.Expr:
        mixed = total(hl.i32(ccm[i, row]) * colour[x, y] for i, colour in enumerate(colours))
        return hl.u16(curve[hl.clamp((mixed + 128) >> 8, 0, 1023)])

    luma = in_vectors(hl.u8((77 * toned(0) + 150 * toned(1) + 29 * toned(2) + 128) >> 8))
    down.compute_at(shaded, y)
    in_fours(pixels.compute_root())
    for each in colours:
        each.compute_at(luma, y).vectorize(x, 64)
    for each in shaded, b:
        each.compute_root().vectorize(x, 64)
    return luma


def warp(array: Arrays, given: Inputs) -> hl.Func:
    src, map_x, map_y = array.clamped(given["src"]), array(given["map_x"]), array(given["map_y"])

    def blend(sample: Callable[[hl.Expr], hl.Expr], place: hl.Expr) -> hl.Expr:
        share = place & 255
        return hl.i32(sample(place >> 8)) * (256 - share) + sample((place >> 8) + 1) * share

    value = blend(lambda row: blend(lambda column: src[column, row], map_x[x, y]), map_y[x, y])
    return in_vectors(hl.u8((value + (1 << 15)) >> 16))


PEERS: dict[str, Callable[[Arrays, Inputs], hl.Func]] = {
    peer.__name__: peer
    for peer in (
        *(mirror_rows, rotate90, raw10, shade, q31, conv_i8),
        *(align, refine, box, lanczos, isp, warp),
    )
}
