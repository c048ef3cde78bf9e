"""What the benchmarks share: a process for each contender, and a statement of the machine."""

import multiprocessing
import os
import platform
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any

Job = Callable[[], Any]


@dataclass(frozen=True)
class Measurement:
    answer: Any
    times: list[float]
    peak_mib: float

    @property
    def seconds(self) -> float:
        return median(self.times)

    @property
    def timing(self) -> str:
        spread = f" ({min(self.times):.3g}-{max(self.times):.3g})" * (len(self.times) > 1)
        return f"{self.seconds:.3g} s{spread}"


def measure(prepare: Callable[..., Job], *arguments: Any, repeats: int, warm: bool) -> Measurement:
    """Time the job that `prepare` returns, in a new process. `warm` runs it once beforehand."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run, prepare, arguments, repeats, warm).result()


def _run(prepare: Callable[..., Job], arguments: Any, repeats: int, warm: bool) -> Measurement:
    job, times = prepare(*arguments), []
    for _ in range(repeats + warm):
        start = time.perf_counter()
        answer = job()
        times.append(time.perf_counter() - start)
    return Measurement(answer, times[warm:], _peak_mib())


def _peak_mib() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def machine(*packages: str) -> str:
    info, cpu = Path("/proc/cpuinfo"), platform.processor()
    if info.exists() and "model name" in (text := info.read_text()):
        cpu = text.split("model name")[1].splitlines()[0].strip("\t :")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"{cpu}, {os.cpu_count()} cores; Python {platform.python_version()}, {versions}."


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
