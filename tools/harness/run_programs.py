"""Compiles programs with oatmill, runs them on an Android 4.4 runtime and checks their output."""

import argparse
import difflib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from stock_art import ToolError
from stock_art.oat import ACC_ABSTRACT, Oat

from .inputs import PROGRAMS, REPOSITORY, Input, find_inputs
from .session import Session, add_options, checked, run_command

SHOWN_LINES = 20


def interpreted_methods(oat: Path) -> Iterator[str]:
    """The runtime would interpret these without a word, and the test would prove nothing."""
    for dex, status, methods in Oat(oat).classes():
        for method in methods if status not in ("Error", "NotReady") else ():
            if not method.code_offset and not method.source.access_flags & ACC_ABSTRACT:
                name = dex.method_name(method.source.method_index)
                if "-><clinit>" not in name:
                    yield name


def check(session: Session, item: Input, folder: Path) -> None:
    if session.options.quick:
        oat = session.path(item, ".oat")
        session.system.compile_with_quick(item, oat)
    else:
        oat = session.compile(item)
        missing = list(islice(interpreted_methods(oat), SHOWN_LINES))
        if missing and not session.options.allow_interpreted:
            raise ToolError("methods have no code:\n" + "\n".join(missing))

    arguments = []
    if (source := folder / "native.c").exists():
        arguments.append(session.path(item, ".so"))
        checked(session.system.call("cc", arguments[0], source))
    result = session.run(item, oat, session.options.runtime_option, arguments)
    expected = (folder / "expected.txt").read_text()
    if result.returncode or result.stdout != expected:
        lines = expected.splitlines(), result.stdout.splitlines()
        difference = difflib.unified_diff(*lines, "expected", "actual", n=1, lineterm="")
        shown = [*islice(difference, SHOWN_LINES), *result.stderr.splitlines()[:SHOWN_LINES]]
        raise ToolError("\n".join([f"exit status {result.returncode}", *shown]))


def check_all(session: Session) -> int:
    paths = [PROGRAMS, REPOSITORY / "tests" / "jni", *session.options.paths]
    programs = [(i, i.folder) for i in find_inputs(paths, session.options.only) if i.folder]
    print(f"boot image: {session.system.image}")
    failures = 0
    for item, folder in programs:
        try:
            check(session, item, folder)
            print(f"ok    {item.name}", flush=True)
        except ToolError as error:
            failures += 1
            print(f"FAIL  {item.name}: {error}".replace("\n", "\n      "), flush=True)
    print(f"{len(programs) - failures} of {len(programs)} passed")
    return 1 if failures or not programs else 0


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="run-programs", description=__doc__)
    add_options(parser, "further programs, or folders of them, besides the repository's own")
    add = parser.add_argument
    add("--quick", action="store_true", help="use the system's own compiler instead")
    add("--allow-interpreted", action="store_true", help="accept methods without code")
    add("--runtime-option", action="append", default=[], metavar="OPTION", help="such as -Xmx16m")
    return run_command(parser, words, check_all)
