"""The pipelines of examples/simulation, in PyTorch. lu and trisolv have only a library's peer."""

import torch
from torch import Tensor

from torch_helpers import fused, shifted, stepped, total, whole

C8 = [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]


def around(u: Tensor, margin: int, distance: int) -> Tensor:
    """The sum of the six neighbours at that distance, for each point inside the margin."""
    depth = len(u) - 2 * margin
    at = shifted(u[margin:-margin], margin)
    through = u.narrow(0, margin - distance, depth) + u.narrow(0, margin + distance, depth)
    beside = at(-distance, 0) + at(distance, 0) + at(0, -distance) + at(0, distance)
    return shifted(through, margin)(0, 0) + beside


@fused
def acoustic_step(
    u: Tensor, prev: Tensor, vel: Tensor, at: Tensor, wavelet: Tensor, rec_at: Tensor
) -> Tensor:
    inner = (slice(4, -4),) * 3
    lap = 3 * C8[0] * u[inner] + total(C8[d] * around(u, 4, d) for d in range(1, 5))
    prev[inner] = 2 * u[inner] - prev[inner] + vel[inner] * lap
    prev.index_put_(at.unbind(1), wavelet, accumulate=True)
    return prev[tuple(rec_at[:, axis].clamp(0, u.shape[axis] - 1) for axis in range(3))]


@stepped
def acoustic(
    u: Tensor, prev: Tensor, vel: Tensor, at: Tensor, wavelet: Tensor, rec_at: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    records = []
    for sources in wavelet:
        records.append(acoustic_step(u, prev, vel, at, sources, rec_at))
        u, prev = prev, u
    return u, prev, torch.stack(records)


@whole
def borrow(q: Tensor) -> Tensor:
    levels, owed = [], torch.zeros_like(q[0])
    for level in q[:-1].unbind():
        levels.append((level + owed).clamp(min=0))
        owed = (level + owed).clamp(max=0)
    return torch.stack([*levels, q[-1] + owed])


@whole
def cumsum(src: Tensor) -> Tensor:
    return src.cumsum(0, dtype=torch.int32)


@whole
def even_odd(a: Tensor) -> Tensor:
    return 1 + torch.arange(len(a), dtype=a.dtype, device=a.device) % 2


@fused
def faces_step(u: Tensor) -> None:
    u[:, 2:-2, :2] = u[:, 2:-2, -4:-2]
    u[:, :2, 2:-2] = u[:, -4:-2, 2:-2]
    u[:, 2:-2, 2:-2] += 0.1 * (u[:, :-4, 2:-2] + u[:, 2:-2, :-4])


@stepped
def faces(T: int, u: Tensor) -> Tensor:
    """Its halos stay on the device, while the pipeline's go through the host."""
    for _ in range(T):
        faces_step(u)
    return u


@fused
def jacobi_sweep(u: Tensor, rhs: Tensor, h2: float) -> Tensor:
    inner = (slice(1, -1),) * 3
    neighbours = around(u, 1, 1)
    residual = (rhs[inner] + (neighbours - 6 * u[inner]) / h2).abs().max()
    u[inner] = (neighbours + h2 * rhs[inner]) / 6
    return residual


@stepped
def jacobi3d(
    u: Tensor, rhs: Tensor, spacing: float, tol: float, max_sweeps: int
) -> tuple[Tensor, int, Tensor]:
    sweeps, residual = 1, jacobi_sweep(u, rhs, spacing * spacing)
    while residual > tol and sweeps < max_sweeps:
        sweeps, residual = sweeps + 1, jacobi_sweep(u, rhs, spacing * spacing)
    return u, sweeps, residual


@whole
def matmul(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@whole
def sibling_scatters(bin: Tensor) -> tuple[Tensor, Tensor]:
    place = torch.arange(len(bin), dtype=torch.int32, device=bin.device)
    count = place.new_zeros(256).scatter_add(0, bin.long(), torch.ones_like(place))
    return count, place.new_zeros(256).scatter_add(0, bin.long(), place)


@fused
def eliminate(a: Tensor, b: Tensor, c: Tensor, d: Tensor, cp: Tensor, dp: Tensor) -> list[Tensor]:
    scale = 1 / (b - a * cp)
    return [c * scale, (d - a * dp) * scale]


@stepped
def thomas(a: Tensor, b: Tensor, c: Tensor, d: Tensor) -> Tensor:
    levels = [[c[0] / b[0], d[0] / b[0]]]
    for k in range(1, len(a)):
        levels.append(eliminate(a[k], b[k], c[k], d[k], *levels[-1]))
    x = torch.empty_like(a)
    x[-1] = levels[-1][1]
    for k in reversed(range(len(a) - 1)):
        torch.addcmul(levels[k][1], levels[k][0], x[k + 1], value=-1, out=x[k])
    return x
