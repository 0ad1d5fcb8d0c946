"""The time and memory that oatmill takes, beside those of an x86 system's own dex2oat."""

import json
import re
import resource
import subprocess
import time
from statistics import median
from typing import NamedTuple

from stock_art import ToolError
from stock_art.cache import find_program

from .inputs import Input
from .session import Session, System, Words, checked, execute, report_of
from .table import Comparison, Pair, Row

MIB = 1024  # In KiB.


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float


def columns(session: Session) -> list[Comparison]:
    counts = [Comparison("M instructions", "k methods", ",.1f", "k a method")]
    return [
        Comparison("CPU seconds", "dex2oat", ".3f"),
        Comparison("peak MiB", "dex2oat", ".1f"),
        Comparison("wall, -j1", "-j2", ".3f", "speed-up"),
        *(counts if session.options.callgrind else []),
    ]


def _usage(command: Words) -> Usage:
    """GNU time starts the command, since a child's peak memory is at least its parent's."""
    timed = [find_program(["time"], "time"), "--format=%M", *command]
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    result = subprocess.run(timed, capture_output=True, text=True)
    wall, after = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    if result.returncode:
        raise ToolError(f"oatmill ended with status {result.returncode}:\n{result.stderr}")
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Usage(cpu, wall, int(result.stderr.splitlines()[-1]) / MIB)


def _dex2oat_usage(session: Session, item: Input) -> Usage:
    """Only user time counts: dex2oat's system time is mostly spent reading the clock."""
    target = session.system
    if target.is_arm and not session.options.x86_system:
        raise ToolError("name an x86 system of the same OAT version with --x86-system")
    host = System(session.options.x86_system, "core") if target.is_arm else target
    options = (
        f"--instruction-set={'arm' if target.is_arm else 'x86'}",
        f"--boot-image={target.image}",
    )
    report = report_of(host.compile_with_quick(item, session.path(item, ".quick.oat"), *options))
    return Usage(report["user_s"], report["wall_s"], report["max_rss_kib"] / MIB)


def _instructions(session: Session, item: Input, command: Words) -> Pair:
    output = f"--callgrind-out-file={session.path(item, '.callgrind')}"
    log = checked(execute(["valgrind", "--tool=callgrind", output, *command])).stderr
    stat = checked(session.system.call("oatstat", session.path(item, ".oat"))).stdout
    return int(re.findall(r"Collected : (\d+)", log)[-1]) / 1e6, json.loads(stat)[
        "methods_with_code"
    ] / 1e3


def measure(session: Session, item: Input) -> Row:
    oat = session.compile(item)
    one, two = (session.compile_command(item, oat, f"-j{threads}") for threads in (1, 2))
    turns = [
        (_usage(one), _dex2oat_usage(session, item), _usage(two))
        for _ in range(session.options.repeat)
    ]
    ours, theirs, parallel = (
        Usage(*map(median, zip(*usages, strict=True))) for usages in zip(*turns, strict=True)
    )
    pairs = [
        (ours.cpu_seconds, theirs.cpu_seconds),
        (ours.peak_mib, theirs.peak_mib),
        (ours.wall_seconds, parallel.wall_seconds),
        *([_instructions(session, item, one)] if session.options.callgrind else []),
    ]
    return Row(pairs)
