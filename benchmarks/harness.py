"""What the benchmarks share: a process for each contender, and a statement of the machine."""

import multiprocessing
import os
import platform
import re
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

DOCS = Path(__file__).parent.parent / "docs"

Job = Callable[[], Any]


class Found(NamedTuple):
    """What a job may return in place of a bare answer."""

    answer: Any
    passes: int | None = None
    peak_mib: float | None = None  # of a process other than the job's own
    seconds: float | None = None  # if not all of the job is to be timed


class Contender(NamedTuple):
    """`prepare` runs in a new process, and returns the job to time there."""

    name: str
    prepare: Callable[[], Job]
    repeats: int
    warm: bool = True  # run it once beforehand


@dataclass
class Measurement:
    name: str
    answer: Any = None
    passes: int | None = None
    times: list[float] = field(default_factory=list)
    peak_mib: float = 0.0
    set_up: float = 0.0  # seconds to start the process, import and load

    @property
    def seconds(self) -> float:
        return median(self.times)

    @property
    def timing(self) -> str:
        scale, unit = (1000, "ms") if self.seconds < 0.05 else (1, "s")
        low, high = scale * min(self.times), scale * max(self.times)
        spread = f" ({low:.3g}-{high:.3g})" * (len(self.times) > 1)
        return f"{scale * self.seconds:.3g} {unit}{spread}"

    @property
    def memory(self) -> str:
        return f"{self.peak_mib:,.0f} MiB" * bool(self.peak_mib)


def race(*contenders: Contender) -> list[Measurement]:
    """Time each in a process of its own. They take turns, so that a noisy minute hits them all."""
    results, most = [Measurement(c.name) for c in contenders], max(c.repeats for c in contenders)
    with ExitStack() as stack:
        pools = []
        for contender, result in zip(contenders, results, strict=True):
            start, context = time.perf_counter(), multiprocessing.get_context("spawn")
            pools.append(stack.enter_context(ProcessPoolExecutor(1, context)))
            pools[-1].submit(_prepare, contender.prepare).result()
            result.set_up = time.perf_counter() - start
            if contender.warm:
                pools[-1].submit(_run).result()
        for turn in range(most):
            for contender, result, pool in zip(contenders, results, pools, strict=True):
                if len(result.times) < (turn + 0.5) * contender.repeats / most:
                    time.sleep(0.15)  # until the last one's idle threads stop spinning
                    result.answer, result.passes, peak, seconds = pool.submit(_run).result()
                    result.times.append(seconds)
                    result.peak_mib = max(result.peak_mib, peak)
    return results


def measure(prepare: Callable[..., Job], *arguments: Any, repeats: int, warm: bool) -> Measurement:
    """A race of one."""
    return race(Contender("", partial(prepare, *arguments), repeats, warm))[0]


def in_tree(tree: Path, prepare: Callable[[], Job]) -> Job:
    """The job of the fastpsr in that source tree."""
    assert "fastpsr" not in sys.modules
    sys.path.insert(0, str(tree))
    return prepare()


_jobs: list[Job] = []


def _prepare(prepare: Callable[[], Job]) -> None:
    _jobs.append(prepare())


def _run() -> Found:
    start = time.perf_counter()
    found = _jobs[0]()
    seconds = time.perf_counter() - start
    found = found if isinstance(found, Found) else Found(found)
    return found._replace(peak_mib=found.peak_mib or peak_mib(), seconds=found.seconds or seconds)


def peak_mib() -> float:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, ru_maxrss starts from the parent's peak
        return int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def processor() -> str:
    info, cpu = Path("/proc/cpuinfo"), platform.processor()
    if info.exists() and "model name" in (text := info.read_text()):
        cpu = text.split("model name")[1].splitlines()[0].strip("\t :")
    return f"{cpu}, {os.cpu_count()} cores"


def software(*packages: str) -> str:
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"Python {platform.python_version()}, {versions}."


def machine(*packages: str) -> str:
    return f"{processor()}; {software(*packages)}"


def markdown(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def publish(page: str, name: str, text: str, *, full: bool) -> None:
    """Print a table and, after a run at full size, put it in a page of docs/ that has its marks."""
    print(f"{text}\n", flush=True)
    if full:
        (path,) = DOCS.rglob(page)
        marks = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        content, count = marks.subn(lambda m: f"{m[1]}{text}\n{m[2]}", path.read_text())
        if count:
            path.write_text(content)
