"""The size and the speed of our code beside Quick's."""

import json
from pathlib import Path
from statistics import median

from stock_art import ToolError
from stock_art.cache import build_once, digest

from .inputs import Input
from .session import Session, checked, report_of
from .table import Comparison, Pair

TIMED_ITERATIONS = 10


def columns(session: Session) -> list[Comparison]:
    cost = "M instructions" if session.system.is_arm else "milliseconds"
    return [
        Comparison("code bytes", "Quick", ",.0f"),
        Comparison("file less dex", "Quick", ",.0f"),
        Comparison(cost, "Quick", ",.1f"),
    ]


def _sizes(session: Session, oat: Path) -> list[int]:
    stat = json.loads(checked(session.system.call("oatstat", oat)).stdout)
    return [stat["code_bytes"], stat["file_bytes"] - stat["dex_bytes"]]


def _iteration(session: Session, item: Input, oat: Path) -> tuple[float, str]:
    """Returns the cost of one iteration, without start-up, and what the longer run printed."""
    counted = session.system.is_arm
    option, extra = ("--count", 1) if counted else ("--time", TIMED_ITERATIONS)
    runs = [checked(session.run(item, oat, [option], [str(n)])) for n in (1, 1 + extra)]
    short, long = (
        report["main_thread"]["total"] / 1e6 if counted else report["wall_s"] * 1e3
        for report in map(report_of, runs)
    )
    return (long - short) / extra, runs[1].stdout


def _costs(session: Session, item: Input, ours: Path, cache: Path) -> Pair:
    """Counts repeat, so Quick's are kept. Times do not, so the two take turns and the median of
    each counts."""
    quick = cache / "quick.oat"
    if session.system.is_arm:

        def count(directory: Path) -> None:
            (directory / "count.json").write_text(json.dumps(_iteration(session, item, quick)))

        kept = json.loads((build_once(cache / "count", count) / "count.json").read_text())
        turns = [(_iteration(session, item, ours), kept)]
    else:
        turns = [
            (_iteration(session, item, ours), _iteration(session, item, quick))
            for _ in range(session.options.repeat)
        ]
    if any(our_output != output for (_, our_output), (_, output) in turns):
        raise ToolError("its output differs from that of Quick's code")
    return median(turn[0][0] for turn in turns), median(turn[1][0] for turn in turns)


def measure(session: Session, item: Input) -> list[Pair]:
    def compile_with_quick(directory: Path) -> None:
        session.system.compile_with_quick(item, directory / "quick.oat")
        (directory / "sizes.json").write_text(json.dumps(_sizes(session, directory / "quick.oat")))

    ours = session.compile(item)
    name = f"quick-{digest(item.digest, item.location)}"
    cache = build_once(session.system.image.parent / name, compile_with_quick)
    quick_sizes = json.loads((cache / "sizes.json").read_text())
    runnable = item.folder and not session.options.size_only
    return [
        *zip(_sizes(session, ours), quick_sizes, strict=True),
        _costs(session, item, ours, cache) if runnable else None,
    ]
