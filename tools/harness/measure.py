"""Prints one table of oatmill's figures beside those of Android 4.4's own compiler, Quick.

code     the size of the code, and the cost of one iteration of each program: main-thread
         instructions on an ARM system, wall time on an x86 one. On ARM it adds estimated cycles,
         all threads, start-up, and a table of where our instructions go
compile  the compiler's own time and memory
"""

import argparse
import sys
from collections import defaultdict

from stock_art import ToolError

from . import code_quality, compile_speed
from .inputs import PROGRAMS, Input, find_inputs
from .session import Session, add_options, run_command
from .table import Table

APPLICATIONS = "hsqldb,scala,xerces-saxon"
KINDS = {
    "code": (code_quality.columns, code_quality.measure),
    "compile": (compile_speed.columns, compile_speed.measure),
}


def measure_all(session: Session) -> int:
    options = session.options
    columns, measure = KINDS[options.kind]
    inputs = find_inputs([*sorted(PROGRAMS.glob("bench-*")), *options.paths], options.only)
    print(f"{session.oatmill} against {session.system.image}", file=sys.stderr)
    table = Table(columns(session))
    failures = []
    groups: dict[str, list[Input]] = defaultdict(list)
    for item in inputs:
        is_application = item.folder and item.name in options.applications.split(",")
        groups["applications" if is_application else item.group].append(item)
    for group, items in groups.items():
        for item in items:
            if not item.loads_on_kitkat:
                print(f"leaving out {item.name}: Android 4.4 loads only dex 035", file=sys.stderr)
                continue
            try:
                table.row(item.name, measure(session, item))
            except ToolError as error:
                failures.append(f"{item.name} is missing from the table: {error}")
        table.end_group(group)
    table.print_splits()
    if failures:
        raise ToolError("\n".join(failures))
    return 0


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="measure", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("kind", choices=KINDS)
    add_options(parser, "further programs, dex files and archives, or folders of them")
    add("--repeat", type=int, default=5, metavar="N", help="times are the median of N runs")
    add(
        "--applications",
        default=APPLICATIONS,
        metavar="NAMES",
        help="the programs that form a group of their own (default: %(default)s)",
    )
    add("--size-only", action="store_true", help="code: run nothing")
    add("--x86-system", metavar="DIR", help="compile: whose dex2oat to time, if --system is ARM")
    add("--callgrind", action="store_true", help="compile: count our instructions too")
    return run_command(parser, words, measure_all)
