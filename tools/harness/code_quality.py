"""The size and the speed of our code beside Quick's."""

import json
from pathlib import Path
from statistics import median
from typing import NamedTuple

from stock_art import ToolError
from stock_art.cache import build_once, digest

from .inputs import Input
from .session import Session, checked, report_of
from .table import Comparison, Pair, Row

TIMED_ITERATIONS = 10
PARTS = ("app", "thunks", "boot", "libart", "rest")


class Counts(NamedTuple):
    """Millions of instructions. All but `start_up` are for an iteration after the first."""

    parts: list[float]  # The main thread's, by PARTS.
    other_threads: float
    start_up: float  # A whole run of one iteration, on the main thread.
    cycles: float
    output: str


def columns(session: Session) -> list[Comparison]:
    sizes = [
        Comparison("code bytes", "Quick", ",.0f"),
        Comparison("file less dex", "Quick", ",.0f"),
    ]
    costs = ["milliseconds"]
    if session.system.is_arm:
        costs = ["M instructions", "M cycles", "with collector", "start-up"]
    return sizes + [Comparison(title, "Quick", ",.1f") for title in costs]


def _sizes(session: Session, oat: Path) -> list[int]:
    stat = json.loads(checked(session.system.call("oatstat", oat)).stdout)
    return [stat["code_bytes"], stat["file_bytes"] - stat["dex_bytes"]]


def _count(session: Session, item: Input, oat: Path) -> Counts:
    runs = [checked(session.run(item, oat, ["--cycles"], [str(n)])) for n in (1, 2)]
    short, long = map(report_of, runs)

    def added(key: str, threads: str = "main_thread") -> float:
        return float(long[threads][key] - short[threads][key]) / 1e6

    methods = added("app") - added("thunks")
    return Counts(
        parts=[methods, added("thunks"), added("boot"), added("libart"), added("other")],
        other_threads=added("total", "other_threads"),
        start_up=short["main_thread"]["total"] / 1e6,
        cycles=added("cycles"),
        output=runs[1].stdout,
    )


def _time(session: Session, item: Input, oat: Path) -> tuple[float, str]:
    """Returns the milliseconds of one iteration, and what the longer run printed."""
    lengths = 1, 1 + TIMED_ITERATIONS
    runs = [checked(session.run(item, oat, ["--time"], [str(n)])) for n in lengths]
    short, long = (report_of(run)["wall_s"] * 1e3 for run in runs)
    return (long - short) / TIMED_ITERATIONS, runs[1].stdout


def _check_output(ours: str, quick: str) -> None:
    if ours != quick:
        raise ToolError("its output differs from that of Quick's code")


def _counted_costs(session: Session, item: Input, oat: Path, cache: Path) -> Row:
    """Counts repeat, so Quick's are kept."""

    def count_quick(directory: Path) -> None:
        counts = _count(session, item, cache / "quick.oat")
        (directory / "counts.json").write_text(json.dumps(counts))

    def figures(counts: Counts) -> list[float]:
        main = sum(counts.parts)
        return [main, counts.cycles, main + counts.other_threads, counts.start_up]

    kept = build_once(cache / "counts", count_quick) / "counts.json"
    ours, quick = _count(session, item, oat), Counts(*json.loads(kept.read_text()))
    _check_output(ours.output, quick.output)
    split = dict(zip((*PARTS, "other threads"), (*ours.parts, ours.other_threads), strict=True))
    return Row(list(zip(figures(ours), figures(quick), strict=True)), split)


def _timed_costs(session: Session, item: Input, oat: Path, cache: Path) -> Row:
    """Times do not repeat, so the two take turns and the median of each counts."""
    ours, quick = [], []
    for _ in range(session.options.repeat):
        our_time, our_output = _time(session, item, oat)
        quick_time, quick_output = _time(session, item, cache / "quick.oat")
        _check_output(our_output, quick_output)
        ours.append(our_time)
        quick.append(quick_time)
    return Row([(median(ours), median(quick))])


def measure(session: Session, item: Input) -> Row:
    def compile_with_quick(directory: Path) -> None:
        session.system.compile_with_quick(item, directory / "quick.oat")
        (directory / "sizes.json").write_text(json.dumps(_sizes(session, directory / "quick.oat")))

    ours = session.compile(item)
    name = f"quick-{digest(item.digest, item.location)}"
    cache = build_once(session.system.image.parent / name, compile_with_quick)
    quick_sizes = json.loads((cache / "sizes.json").read_text())
    sizes: list[Pair] = list(zip(_sizes(session, ours), quick_sizes, strict=True))
    if not item.folder or session.options.size_only:
        return Row(sizes)
    costs = (_counted_costs if session.system.is_arm else _timed_costs)(session, item, ours, cache)
    return Row([*sizes, *costs.pairs], costs.split)
