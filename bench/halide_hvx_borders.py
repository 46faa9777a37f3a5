"""Borders for Halide on HVX. Its own are general, and cost more packets than these."""

import halide as hl

from halide_hvx_schedules import (
    VECTOR_BYTES,
    Border,
    Schedule,
    aligned_input,
    c,
    lane,
    planes,
    stage,
    x,
    y,
)


class Stencil:
    """A u8 input that is read up to `reach` pixels outside. A mirror reaches only one."""

    def __init__(self, schedule: Schedule, reach: int = 1, mirrors: bool = False) -> None:
        self.schedule, self.reach, self.mirrors = schedule, reach, mirrors
        self.input = aligned_input(hl.UInt(8))
        self.bordered = hl.Func()
        last = self.input.height() - 1
        row = hl.min(hl.max(y, -y), 2 * last - y) if mirrors else y
        self.src = stage(self.input[x, hl.clamp(row, 0, last)])
        if schedule.border is not Border.PADDED_COLUMNS:
            (self.src,) = self._with_border(self.src[x, y])

    def columns(self, *values: hl.Expr) -> list[hl.Func]:
        """The stages of a vertical pass: of one type, and reading only their own column."""
        if self.schedule.border is Border.PADDED_COLUMNS:
            return self._with_border(*values)
        return [stage(value) for value in values]

    def _with_border(self, *values: hl.Expr) -> list[hl.Func]:
        inside, func = planes(*values), self.bordered
        vectors = self.input.width() / VECTOR_BYTES
        width = vectors * VECTOR_BYTES
        left, right = (1, width - 2) if self.mirrors else (0, width - 1)
        match self.schedule.border:
            case Border.LIBRARY:
                conditions = hl.BoundaryConditions
                border = conditions.mirror_interior if self.mirrors else conditions.repeat_edge
                func[x, y, c] = border(inside, [hl.Range(0, width)])[x, y, c]
            case Border.REGISTERS:
                vector = x / VECTOR_BYTES
                start = hl.clamp(hl.likely(vector), 0, vectors - 1) * VECTOR_BYTES
                value = inside[start + x % VECTOR_BYTES, y, c]
                value = hl.select(vector >= vectors, inside[right, y, c], hl.likely(value))
                func[x, y, c] = hl.select(vector < 0, inside[left, y, c], hl.likely(value))
            case _:
                func[x, y, c] = hl.undef(inside.type())
                across = hl.RDom([hl.Range(0, width)]).x
                func[across, y, c] = inside[across, y, c]
                func.update().reorder(c, y, across).vectorize(across, VECTOR_BYTES)
                for step in range(self.reach):
                    func[-1 - step, y, c] = func[left, y, c]
                    func[width + step, y, c] = func[right, y, c]
        return [stage(func[x, y, plane]) for plane in range(len(values))]

    def place_in(self, consumer: hl.Func) -> None:
        func = self.bordered.align_bounds(x, VECTOR_BYTES)
        func.split(x, x, lane, VECTOR_BYTES, hl.TailStrategy.RoundUp).vectorize(lane).unroll(c)
        match self.schedule.border:
            case Border.LIBRARY:
                # Halide slides and folds this into a line buffer.
                func.compute_at(consumer, y).store_root()
            case Border.REGISTERS:
                func.compute_at(consumer, x).unroll(x).unroll(y)
            case _:
                func.compute_at(consumer, y).hoist_storage_root()
                for update in range(func.num_update_definitions()):
                    func.update(update).unroll(c).unroll(y)
