"""The benchmarked pipelines outside the suite, in Halide with hand schedules."""

import halide as hl

from halide_algorithm import (
    BYTE,
    FLOAT,
    GUARD,
    WORD,
    Algorithm,
    c,
    choices,
    image,
    lanes,
    slide,
    sliding,
    stage,
    strip,
    tile,
    total,
    x,
    xi,
    y,
    yi,
    z,
)
from halide_stencils import with_edges_of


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
    return Algorithm(
        [source], dst, sliding(dst, {"sums": kept, "padded": [src, *kept]}, lanes(BYTE))
    )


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


def optical_flow() -> Algorithm:
    (first, before), (second, after) = image(FLOAT), image(FLOAT)
    gx = stage((before[x + 1, y] - before[x - 1, y]) * hl.f32(0.5))
    gy = stage((before[x, y + 1] - before[x, y - 1]) * hl.f32(0.5))
    gt = stage(after[x, y] - before[x, y])
    pairs = (gx, gx), (gy, gy), (gx, gy), (gx, gt), (gy, gt)
    window = range(-2, 3)
    columns = stage(tuple(total(a[x, y + j] * b[x, y + j] for j in window) for a, b in pairs))
    xx, yy, xy, xt, yt = (total(columns[x + i, y][k] for i in window) for k in range(5))
    xx, yy = xx + hl.f32(0.01), yy + hl.f32(0.01)
    scale = 1 / (xx * yy - xy * xy)
    flow = stage(hl.mux(c, [xy * yt - yy * xt, xy * xt - xx * yt]) * scale, x, y, c)
    flow.bound(c, 0, 2)

    def in_strips(height: int) -> None:
        slide(flow.reorder(c, x, y).unroll(c), [gx, gy, gt, columns], lanes(FLOAT), height)

    return Algorithm([first, second], flow, choices("strips of {}, columns", in_strips, (32, 128)))


def block_dct() -> Algorithm:
    (source, _), (basis, _) = image(BYTE), image(FLOAT)
    down = stage(
        total(basis[j, y % 8] * (hl.f32(source[x, y / 8 * 8 + j]) - 128) for j in range(8))
    )
    turned = stage(basis[y, x])
    dst = stage(total(turned[x % 8, i] * down[x / 8 * 8 + i, y] for i in range(8)))

    def by_blocks(rows: int) -> None:
        turned.compute_root()
        dst.align_bounds(x, 8).align_bounds(y, 8).split(y, strip, y, 32).parallel(strip)
        dst.tile(x, y, xi, yi, 8, rows).vectorize(xi).unroll(yi)
        down.compute_at(dst, y).vectorize(x, lanes(FLOAT)).reorder(y, x).unroll(y)

    return Algorithm([source, basis], dst, choices("{} rows of a block", by_blocks, (1, 4, 8)))


def motion_mask() -> Algorithm:
    (frame, _), (background, _), threshold = image(BYTE, 3), image(BYTE, 3), hl.Param(BYTE)
    for source in frame, background:
        source.dim(0).set_bounds(0, 3)
        source.dim(1).set_stride(3)
    change = hl.max(*(hl.absd(frame[k, x, y], background[k, x, y]) for k in range(3)))
    moved = stage(hl.u8(hl.select(change > threshold, 255, 0)))
    kept = [with_edges_of(frame, moved, 1)]
    for pick, window in (hl.min, range(-1, 2)), (hl.max, range(-3, 4)):
        kept.append(stage(pick(*(kept[-1][x, y + j] for j in window))))
        kept.append(stage(pick(*(kept[-1][x + i, y] for i in window))))
    mask = kept.pop()
    schedules = sliding(mask, {"columns": kept, "then padded": [moved, *kept]}, lanes(BYTE))
    return Algorithm([frame, background, threshold], mask, schedules)


def rotate() -> Algorithm:
    (source, src), cosine, sine = image(FLOAT), hl.Param(hl.Int(16)), hl.Param(hl.Int(16))
    across, down = x * cosine - y * sine, x * sine + y * cosine
    left, top = across >> 12, down >> 12
    share = hl.f32(across & 4095) / 4096
    rows = (hl.lerp(src[left, top + j], src[left + 1, top + j], share) for j in (0, 1))
    dst = stage(hl.lerp(*rows, hl.f32(down & 4095) / 4096))

    def in_tiles(width: int) -> None:
        dst.tile(x, y, tile, strip, x, y, width, 32, GUARD).parallel(strip)
        dst.vectorize(x, lanes(FLOAT))

    return Algorithm(
        [source, cosine, sine], dst, choices("tiles {} wide", in_tiles, (64, 256, 2560))
    )


def sauvola() -> Algorithm:
    (source, src), bias = image(BYTE), hl.Param(FLOAT)
    window = range(-7, 8)
    wide = stage(hl.u16(src[x, y]))
    columns = stage(total(wide[x, y + j] for j in window))
    squared = stage(total(hl.i32(wide[x, y + j] * wide[x, y + j]) for j in window))
    mean = hl.f32(total(columns[x + i, y] for i in window)) / 225
    squares = hl.f32(total(squared[x + i, y] for i in window)) / 225
    deviation = hl.sqrt(hl.max(squares - mean * mean, 0))
    threshold = mean * (1 + bias * (deviation / 128 - 1))
    dst = stage(hl.u8(hl.clamp(128 + 16 * (hl.f32(source[x, y]) - threshold), 0, 255)))
    stagings = {"columns": [columns, squared], "padded columns": [wide, columns, squared]}
    return Algorithm([source, bias], dst, sliding(dst, stagings, lanes(WORD)))


def bilateral() -> Algorithm:
    (source, src), sigma = image(FLOAT), hl.Param(FLOAT)
    falloff = hl.f32(-0.5) / (sigma * sigma)
    places = [(i, j) for j in range(-2, 3) for i in range(-2, 3)]
    values = [src[x + i, y + j] for i, j in places]
    weights = [
        hl.fast_exp(falloff * (value - src[x, y]) * (value - src[x, y]) - hl.f32(i * i + j * j) / 8)
        for value, (i, j) in zip(values, places, strict=True)
    ]
    dst = stage(total(w * value for w, value in zip(weights, values, strict=True)) / total(weights))
    return Algorithm(
        [source, sigma], dst, sliding(dst, {"direct": [], "padded": [src]}, lanes(FLOAT))
    )


def feather() -> Algorithm:
    (front, _), (back, _), (mask, padded) = image(BYTE, 3), image(BYTE, 3), image(BYTE)
    columns = stage(total(hl.u16(padded[x, y + j]) for j in range(-2, 3)))
    alpha = stage(total(columns[x + i, y] for i in range(-2, 3)) / 25)
    mixed = hl.u16(front[c, x, y]) * alpha[x, y] + hl.u16(back[c, x, y]) * (255 - alpha[x, y])
    dst = stage(hl.u8((mixed + 127) / 255), c, x, y)
    for pixels in front, back, dst.output_buffer():
        pixels.dim(0).set_bounds(0, 3)
        pixels.dim(1).set_stride(3)
    dst.bound(c, 0, 3)

    def in_strips(choice: tuple[int, int]) -> None:
        slide(dst.unroll(c), [columns, alpha], *choice)

    sizes = [(width, height) for width in (lanes(WORD), lanes(BYTE)) for height in (32, 128)]
    return Algorithm([front, back, mask], dst, choices("lanes and rows {}", in_strips, sizes))


def separable() -> Algorithm:
    (source, src), (taps, _) = image(BYTE), image(FLOAT, 1)
    wide = stage(hl.f32(src[x, y]))
    down = stage(total(taps[j] * wide[x, y + j - 5] for j in range(11)))
    across = total(taps[i] * down[x + i - 5, y] for i in range(11))
    dst = stage(hl.u8(hl.clamp(across + hl.f32(0.5), 0, 255)))
    stagings = {"columns": [down], "padded columns": [wide, down]}
    return Algorithm([source, taps], dst, sliding(dst, stagings, lanes(WORD)))
