"""Every measure of speed. Run it as `python -m benchmarks.speed`."""

import os
from typing import NamedTuple

CORES = os.cpu_count() or 1
# Before NumPy loads: each side of a ratio gets one thread.
THREAD_SETTINGS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
os.environ.update(dict.fromkeys(THREAD_SETTINGS, "1"))


class Figure(NamedTuple):
    """A measurement, and its target if it has one."""

    name: str
    value: float
    least: float | None = None
    most: float | None = None

    def __str__(self) -> str:
        missed = self.value < (self.least or 0) or self.value > (self.most or self.value)
        target = f"at least {self.least:g}" if self.least else f"at most {self.most:g}" if self.most else ""
        return f"{self.name:84}{self.value:8.3g}  {target:14}{'MISSED' if missed else ''}".rstrip()
