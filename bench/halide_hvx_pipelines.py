"""The examples in Halide for HVX, in the narrowest types that give the same results."""

from collections.abc import Iterable
from functools import reduce
from itertools import product
from operator import add, or_

import halide as hl

from halide_hvx_borders import Stencil
from halide_hvx_schedules import (
    VECTOR_BYTES,
    Border,
    Schedule,
    aligned_input,
    declare_aligned,
    in_registers,
    interleaved,
    lane,
    stage,
    table_input,
    tile,
    x,
    y,
)

#: The output, and the inputs in the order of the example's parameters.
Pipeline = tuple[hl.Func, list[hl.ImageParam]]

NEAR = (-1, 0, 1)


def total(terms: Iterable[hl.Expr]) -> hl.Expr:
    return reduce(add, terms)


def narrowed(value: hl.Expr, shift: int) -> hl.Expr:
    """In the form that becomes one instruction."""
    return hl.u8_sat(hl.rounding_shift_right(hl.i16(value), shift))


def scheduled(stencil: Stencil, value: hl.Expr, *shared: hl.Func) -> Pipeline:
    dst = stage(value)
    tile(dst, stencil.schedule)
    stencil.place_in(dst)
    for func in shared:
        in_registers(func, dst)
    return dst, [stencil.input]


def binomial5(values: list[hl.Expr]) -> hl.Expr:
    a, b, c, d, e = map(hl.i16, values)
    return (a + e) + (b + d) * 4 + 6 * c


def gaussian5(schedule: Schedule) -> Pipeline:
    stencil, taps = Stencil(schedule, reach=2), range(-2, 3)
    # The second pass turns the 8 into the 128 that rounds. Its i16 sum wraps to an exact u16.
    if schedule.border is Border.PADDED_COLUMNS:
        (cols,) = stencil.columns(binomial5([stencil.src[x, y + k] for k in taps]) + 8)
        return scheduled(stencil, hl.u8(hl.u16(binomial5([cols[x + k, y] for k in taps])) >> 8))
    rows = stage(binomial5([stencil.src[x + k, y] for k in taps]) + 8)
    return scheduled(stencil, hl.u8(hl.u16(binomial5([rows[x, y + k] for k in taps])) >> 8), rows)


def sobel(schedule: Schedule) -> Pipeline:
    stencil = Stencil(schedule)
    src = stage(hl.i16(stencil.src[x, y]))
    across = stage(hl.u16(src[x - 1, y] + 2 * src[x, y] + src[x + 1, y]))
    down = stage(hl.u16(src[x, y - 1] + 2 * src[x, y] + src[x, y + 1]))
    gradient = hl.absd(across[x, y - 1], across[x, y + 1]) + hl.absd(down[x - 1, y], down[x + 1, y])
    return scheduled(stencil, hl.u8_sat(hl.i16(gradient)))


def conv3x3(schedule: Schedule) -> Pipeline:
    stencil, weights = Stencil(schedule), table_input(hl.Int(8), 3, 3)
    weighted = total(
        hl.i16(stencil.src[x + i, y + j]) * hl.i16(weights[i + 1, j + 1])
        for j, i in product(NEAR, NEAR)
    )
    dst, inputs = scheduled(stencil, hl.u8_sat(weighted >> 4))
    return dst, [*inputs, weights]


def dilate(schedule: Schedule) -> Pipeline:
    stencil = Stencil(schedule)
    (cols,) = stencil.columns(hl.max(*(stencil.src[x, y + j] for j in NEAR)))
    return scheduled(stencil, hl.max(*(cols[x + i, y] for i in NEAR)))


def middle(a: hl.Expr, b: hl.Expr, c: hl.Expr) -> hl.Expr:
    return hl.max(hl.min(a, b), hl.min(hl.max(a, b), c))


def median(schedule: Schedule) -> Pipeline:
    stencil = Stencil(schedule)
    column = [stencil.src[x, y + j] for j in NEAR]
    ranks = stencil.columns(hl.min(*column), middle(*column), hl.max(*column))
    low, mid, high = ([rank[x + i, y] for i in NEAR] for rank in ranks)
    return scheduled(stencil, middle(hl.max(*low), middle(*mid), hl.min(*high)))


def lut(schedule: Schedule, flattened: bool = False) -> Pipeline:
    a, b = aligned_input(hl.UInt(8)), aligned_input(hl.UInt(8))
    table = table_input(hl.Int(16), 8, 8)
    if flattened:
        flat = hl.Func()
        flat[x] = table[x % 8, x / 8]
        flat.compute_root().bound(x, 0, 64).unroll(x)
        # Halide widens bytes to shift them, so one multiply-add does both shifts.
        index = hl.u8((hl.u16(a[x, y] & 0xE0) * 64 + hl.u16(b[x, y]) * 8) >> 8)
        dst = stage(flat[hl.unsafe_promise_clamped(index, 0, 63)])
    else:
        dst = stage(table[b[x, y] >> 5, a[x, y] >> 5])
    tile(dst, schedule)
    return dst, [a, b, table]


def fir(schedule: Schedule) -> Pipeline:
    samples, taps = aligned_input(hl.Int(16), rank=1), table_input(hl.Int(16), 16)
    padded, filtered = hl.Func(), hl.Func()
    lanes = VECTOR_BYTES // 2
    if schedule.border is Border.REGISTERS:
        inside = samples[hl.max(hl.likely(x / lanes), 0) * lanes + x % lanes]
        padded[x] = hl.select(x / lanes < 0, hl.i16(0), hl.likely(inside))
        padded.compute_at(filtered, x).align_bounds(x, lanes).vectorize(x, lanes).unroll(x)
    else:
        padded[x] = hl.BoundaryConditions.constant_exterior(samples, 0)[x]
    weighted = total(hl.widening_mul(padded[x - k], taps[k]) for k in range(16))
    filtered[x] = hl.i16_sat(hl.rounding_shift_right(weighted, 15))
    filtered.split(x, x, lane, schedule.lanes, hl.TailStrategy.RoundUp).vectorize(lane)
    declare_aligned(filtered.output_buffer(), schedule.lanes)
    return filtered, [samples, taps]


def binomial4(values: list[hl.Expr]) -> hl.Expr:
    a, b, c, d = map(hl.i16, values)
    return a + 3 * b + 3 * c + d


def downsample(schedule: Schedule) -> Pipeline:
    stencil, taps = Stencil(schedule), range(-1, 3)
    if schedule.border is Border.PADDED_COLUMNS:
        (cols,) = stencil.columns(binomial4([stencil.src[x, 2 * y + k] for k in taps]))
        # Dropping every other result costs less than four strided reads.
        a, b, c, d = (cols[x + k, y] for k in taps)
        blurred = stage(narrowed(a + d + 3 * (b + c), 6))
        return scheduled(stencil, blurred[2 * x, y], blurred.align_bounds(x, VECTOR_BYTES))
    rows = stage(binomial4([stencil.src[2 * x + k, y] for k in taps]))
    return scheduled(stencil, narrowed(binomial4([rows[x, 2 * y + k] for k in taps]), 6), rows)


def nv12_to_rgb(schedule: Schedule, in_16_bits: bool = False) -> Pipeline:
    luma, chroma = aligned_input(hl.UInt(8)), hl.ImageParam(hl.UInt(8), 3)
    declare_aligned(chroma, VECTOR_BYTES // 2, channels=2)
    gray = hl.i16(luma[x, y]) - 16
    u, v = (hl.i16(chroma[channel, x / 2, y / 2]) - 128 for channel in range(2))
    colours = []
    for factors in (298, 0, 409), (298, -100, -208), (298, 516, 0):
        terms = [pair for pair in zip((gray, u, v), factors, strict=True) if pair[1]]
        if in_16_bits:
            # Multiples of 256 need no shift, and the sum of what is left fits.
            whole = total(value * round(factor / 256) for value, factor in terms)
            rest = total(value * (factor - 256 * round(factor / 256)) for value, factor in terms)
            colours.append(whole + ((rest + 128) >> 8))
        else:
            wide = total(hl.widening_mul(value, hl.i16(factor)) for value, factor in terms)
            colours.append(hl.i16((wide + 128) >> 8))
    return interleaved(schedule, *map(hl.u8_sat, colours), staged=True), [luma, chroma]


def by_bayer_site(*values: hl.Expr) -> hl.Expr:
    even_row, odd_row = (hl.select(x % 2 == 0, *pair) for pair in (values[:2], values[2:]))
    return hl.select(y % 2 == 0, even_row, odd_row)


def demosaic(schedule: Schedule) -> Pipeline:
    stencil = Stencil(schedule, mirrors=True)
    raw = stencil.src
    beside = stage(hl.widening_add(raw[x - 1, y], raw[x + 1, y]))
    across = hl.rounding_halving_add(raw[x - 1, y], raw[x + 1, y])
    down = hl.rounding_halving_add(raw[x, y - 1], raw[x, y + 1])
    cross = narrowed(beside[x, y] + hl.widening_add(raw[x, y - 1], raw[x, y + 1]), 2)
    corners = narrowed(beside[x, y - 1] + beside[x, y + 1], 2)
    red = by_bayer_site(raw[x, y], across, down, corners)
    green = by_bayer_site(cross, raw[x, y], raw[x, y], cross)
    blue = by_bayer_site(corners, down, across, raw[x, y])
    rgb = interleaved(schedule, red, green, blue, staged=False)
    stencil.place_in(rgb)
    return rgb, [stencil.input]


CORNERS = [(0, 0), (1, 0), (0, 1), (1, 1)]


def bilinear(corners: list[hl.Expr], map_x: hl.ImageParam, map_y: hl.ImageParam) -> hl.Func:
    right, down = (hl.u16(hl.u8(coordinates[x, y])) for coordinates in (map_x, map_y))
    upper, lower = (
        hl.u16(a) * (256 - right) + hl.u16(b) * right for a, b in (corners[:2], corners[2:])
    )
    blended = hl.widening_mul(upper, 256 - down) + hl.widening_mul(lower, down)
    return stage(hl.u8((blended + (1 << 15)) >> 16))


def warp(schedule: Schedule) -> Pipeline:
    src, map_x, map_y = map(aligned_input, (hl.UInt(8), hl.Int(32), hl.Int(32)))
    bordered = hl.BoundaryConditions.repeat_edge(src)
    corners = [bordered[(map_x[x, y] >> 8) + i, (map_y[x, y] >> 8) + j] for i, j in CORNERS]
    dst = bilinear(corners, map_x, map_y)
    tile(dst, schedule)
    return dst, [src, map_x, map_y]


def warp_from_words(schedule: Schedule) -> Pipeline:
    """Packs each pixel's four corners into a word beforehand, so that one scalar load gets them."""
    stencil = Stencil(schedule)
    map_x, map_y = aligned_input(hl.Int(32)), aligned_input(hl.Int(32))
    width, height = stencil.input.width(), stencil.input.height()
    shifted = (
        hl.u32(stencil.src[x + i - 1, y + j - 1]) << 8 * k for k, (i, j) in enumerate(CORNERS)
    )
    words = stage(reduce(or_, shifted))

    # One axis, or the scalar loop would multiply by the pitch.
    pitch = (width / VECTOR_BYTES + 1) * VECTOR_BYTES
    point, flat = hl.RDom([hl.Range(0, pitch), hl.Range(0, height + 1)]), hl.Func()
    flat[x] = hl.undef(hl.UInt(32))
    flat[point.y * pitch + point.x] = words[point.x, point.y]
    flat.compute_root().update().allow_race_conditions().vectorize(point.x, VECTOR_BYTES)
    words.compute_at(flat, point.x).vectorize(x, VECTOR_BYTES, hl.TailStrategy.RoundUp)
    stencil.place_in(words)

    left = hl.clamp((map_x[x, y] >> 8) + 1, 0, width)
    top = hl.clamp((map_y[x, y] >> 8) + 1, 0, height)
    index = stage(top * pitch + left)
    gathered = stage(flat[hl.unsafe_promise_clamped(index[x, y], 0, pitch * (height + 1) - 1)])
    dst = bilinear([hl.u8(gathered[x, y] >> 8 * k) for k in range(4)], map_x, map_y)
    tile(dst, schedule)
    for func in index, gathered:
        func.compute_at(dst, y).hoist_storage_root()
    index.vectorize(x, VECTOR_BYTES, hl.TailStrategy.RoundUp)
    gathered.unroll(x, 32, hl.TailStrategy.RoundUp)
    return dst, [stencil.input, map_x, map_y]
