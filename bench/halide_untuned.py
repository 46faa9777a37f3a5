"""The pipelines that no pass was tuned on, in Halide with hand schedules."""

import halide as hl

from halide_algorithm import (
    BYTE,
    FLOAT,
    GUARD,
    WORD,
    Algorithm,
    choices,
    image,
    lanes,
    sliding,
    stage,
    strip,
    tile,
    total,
    x,
    y,
    z,
)


def guided_filter() -> Algorithm:
    (source, src), epsilon = image(FLOAT), hl.Param(FLOAT)
    columns = []

    def box(func: hl.Func) -> hl.Expr:
        columns.append(stage(total(func[x, y + j] for j in range(-4, 5))))
        return total(columns[-1][x + i, y] for i in range(-4, 5))

    mean = stage(box(src) / 81)
    variance = box(stage(src[x, y] * src[x, y])) / 81 - mean[x, y] * mean[x, y]
    slope = stage(variance / (variance + epsilon))
    level = stage(mean[x, y] - slope[x, y] * mean[x, y])
    dst = stage((box(slope) * source[x, y] + box(level)) / 81)
    kept = [*columns, mean, slope, level]
    stagings = {"columns": kept, "padded columns": [src, *kept]}
    return Algorithm([source, epsilon], dst, sliding(dst, stagings, lanes(FLOAT)))


def thin_edges() -> Algorithm:
    source, src = image(BYTE)
    rows = stage(hl.i16(src[x - 1, y]) + 2 * hl.i16(src[x, y]) + src[x + 1, y])
    smooth = stage((rows[x, y - 1] + 2 * rows[x, y] + rows[x, y + 1] + 8) >> 4)
    gx = smooth[x + 1, y] - smooth[x - 1, y]
    gy = smooth[x, y + 1] - smooth[x, y - 1]
    strength = stage(hl.abs(gx) + hl.abs(gy))

    def rival(dx: int, dy: int) -> hl.Expr:
        return hl.max(strength[x - dx, y - dy], strength[x + dx, y + dy])

    slanted = hl.select((gx < 0) == (gy < 0), rival(1, 1), rival(-1, 1))
    steep = hl.select(12 * hl.abs(gx) <= 5 * hl.abs(gy), rival(0, 1), slanted)
    best = hl.select(12 * hl.abs(gy) <= 5 * hl.abs(gx), rival(1, 0), steep)
    dst = stage(hl.u8(hl.select(strength[x, y] >= best, hl.min(strength[x, y], 255), 0)))
    kept = [rows, smooth, strength]
    return Algorithm([source], dst, sliding(dst, {"sums": kept, "padded": [src, *kept]}, lanes(BYTE)))


def stereo() -> Algorithm:
    (first, left), (second, right) = image(BYTE), image(BYTE)
    difference = stage(hl.u16(hl.absd(left[x, y], right[x - z, y])), x, y, z)
    column = stage(total(difference[x, y + j, z] for j in range(-2, 3)), x, y, z)
    shift = hl.RDom([(0, 16)])
    cost = total(column[x + i, y, shift.x] for i in range(-2, 3))
    best = stage((hl.u16(0xFFFF), hl.u16(0)))
    least, place = best[x, y][0], best[x, y][1]
    best[x, y] = (hl.min(cost, least), hl.select(cost < least, hl.u16(shift.x), place))
    dst = stage(hl.u8(best[x, y][1]))

    def in_tiles(size: tuple[int, int]) -> None:
        width = lanes(WORD)
        dst.tile(x, y, tile, strip, x, y, *size, GUARD).parallel(strip).vectorize(x, width)
        for func in left, right:
            func.compute_at(dst, tile).vectorize(func.args()[0], lanes(BYTE))
        best.compute_at(dst, tile).vectorize(x, width)
        best.update().reorder(x, y, shift.x).vectorize(x, width)
        difference.compute_at(best, shift.x).vectorize(x, width)
        column.compute_at(best, y).vectorize(x, width)

    sizes = (128, 32), (256, 32), (512, 64)
    return Algorithm([first, second], dst, choices("shifts around tiles of {}", in_tiles, sizes))
