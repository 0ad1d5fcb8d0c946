"""The time and memory that oatmill takes, beside those of an x86 system's own dex2oat."""

import json
import os
import re
import subprocess
import time
from statistics import median
from typing import NamedTuple

from stock_art import ToolError

from .inputs import Input
from .session import Session, System, Words, checked, execute, report_of
from .table import Comparison, Pair

MIB = 1024  # In KiB.


class Usage(NamedTuple):
    cpu_seconds: float
    wall_seconds: float
    peak_mib: float


def columns(session: Session) -> list[Comparison]:
    counts = [Comparison("M instructions", "k methods", ",.1f")]
    return [
        Comparison("CPU seconds", "dex2oat", ".3f"),
        Comparison("peak MiB", "dex2oat", ".1f"),
        Comparison("wall, -j1", "-j2", ".3f"),
        *(counts if session.options.callgrind else []),
    ]


def _usage(command: Words) -> Usage:
    """A child's peak memory starts at this script's own, of about 20 MiB."""
    start = time.monotonic()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise ToolError(f"oatmill ended with status {child.returncode}")
    return Usage(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / MIB)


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


def measure(session: Session, item: Input) -> list[Pair]:
    oat = session.compile(item)
    one, two = (session.compile_command(item, oat, f"-j{threads}") for threads in (1, 2))
    turns = [
        (_usage(one), _dex2oat_usage(session, item), _usage(two))
        for _ in range(session.options.repeat)
    ]
    ours, theirs, parallel = (
        Usage(*map(median, zip(*usages, strict=True))) for usages in zip(*turns, strict=True)
    )
    return [
        (ours.cpu_seconds, theirs.cpu_seconds),
        (ours.peak_mib, theirs.peak_mib),
        (ours.wall_seconds, parallel.wall_seconds),
        *([_instructions(session, item, one)] if session.options.callgrind else []),
    ]
