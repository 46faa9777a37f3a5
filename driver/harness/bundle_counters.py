"""Hardware counters from Nsight Compute."""

from __future__ import annotations

import csv
from pathlib import Path

from bundle_processes import Command

METRICS = [
    # Time.
    "gpu__time_duration.sum",
    "sm__cycles_elapsed.max",
    # Traffic at each level.
    "dram__bytes_read.sum",
    "dram__bytes_write.sum",
    "lts__t_sectors_op_read.sum",
    "lts__t_sectors_op_write.sum",
    "lts__t_sectors_op_atom.sum",
    "lts__t_sectors_op_red.sum",
    "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
    "l1tex__t_sectors_pipe_lsu_mem_local_op_ld.sum",
    "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    # Instructions.
    "smsp__inst_executed.sum",
    "smsp__thread_inst_executed.sum",
    "smsp__inst_executed_pipe_alu.sum",
    "smsp__inst_executed_pipe_fma.sum",
    "smsp__inst_executed_pipe_fp64.sum",
    "smsp__inst_executed_pipe_lsu.sum",
    "smsp__inst_executed_pipe_xu.sum",
    # How busy the multiprocessors are.
    "smsp__issue_active.avg.pct_of_peak_sustained_active",
    "sm__warps_active.avg.pct_of_peak_sustained_active",
    "launch__grid_size",
    "launch__block_size",
    "launch__registers_per_thread",
    "launch__shared_mem_per_block_static",
    "launch__waves_per_multiprocessor",
]


def ncu_command(log: Path) -> Command:
    """For the launches that the program marks, with caches flushed and the clocks left alone."""
    return [
        "ncu", "--clock-control", "none", "--cache-control", "all", "--profile-from-start", "off",
        "--metrics", ",".join(METRICS), "--csv", "--page", "raw", "--print-units", "base",
        "--print-kernel-base", "function", "--log-file", log,
    ]  # fmt: skip


def counters_in(log: str) -> dict[str, dict[str, float]]:
    """By kernel. Under the table's head is a row of units, and around it are ncu's remarks."""
    kernels: dict[str, dict[str, float]] = {}
    for row in csv.DictReader(line for line in log.splitlines() if line.startswith('"')):
        for metric in METRICS if row.get("Kernel Name") else []:
            text = (row.get(metric) or "").replace(",", "")
            if text[:1].isdigit():
                kernels.setdefault(row["Kernel Name"], {})[metric] = float(text)
    return kernels
