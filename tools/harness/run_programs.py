"""Compiles programs with oatmill, runs them on an Android 4.4 runtime and checks their output."""

import argparse
import difflib
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from stock_art import ToolError
from stock_art.oat import ACC_ABSTRACT, Oat

from .inputs import PROGRAMS, REPOSITORY, Input, find_inputs
from .session import Session, add_options, checked, execute, run_command

SHOWN_LINES = 20


@dataclass(frozen=True)
class Needs:
    """What a program's optional `needs.json` asks for."""

    flags: Sequence[str] = ()
    runtime_options: Sequence[str] = ()
    libraries: Sequence[str] = ()
    with_stderr: bool = False
    exit_status: int = 0

    @staticmethod
    def of(folder: Path) -> "Needs":
        path = folder / "needs.json"
        return Needs(**json.loads(path.read_text())) if path.exists() else Needs()


def interpreted_methods(oat: Path) -> Iterator[str]:
    """The runtime would interpret these without a word, and the test would prove nothing."""
    for dex, status, methods in Oat(oat).classes():
        for method in methods if status not in ("Error", "NotReady") else ():
            if not method.code_offset and not method.source.access_flags & ACC_ABSTRACT:
                name = dex.method_name(method.source.method_index)
                if "-><clinit>" not in name:
                    yield name


def compile_app(session: Session, item: Input, oat: Path, needs: Needs) -> None:
    if session.options.quick:
        session.system.compile_with_quick(item, oat)
        return
    checked(execute(session.compile_command(item, oat, *needs.flags)))
    missing = list(islice(interpreted_methods(oat), SHOWN_LINES))
    if missing and not session.options.allow_interpreted:
        raise ToolError("methods have no code:\n" + "\n".join(missing))


def prepare_arguments(session: Session, item: Input, folder: Path, needs: Needs) -> list[Path]:
    """Builds the files that the program loads for itself."""
    arguments = []
    if (source := folder / "native.c").exists():
        library = session.path(item, ".so")
        links = [f"-l{name}" for name in needs.libraries]
        checked(session.system.call("cc", library, source, *links))
        arguments.append(library)
    if (patch := folder / "patch.jar").exists():
        # The runtime looks for a jar's code beside it, and wants the jar's own path recorded.
        jar = Path(shutil.copy(patch, session.path(item, "-patch.jar")))
        part = Input(jar.stem, item.group, jar, None, str(jar))
        compile_app(session, part, jar.with_suffix(".odex"), needs)
        arguments.append(jar)
    return arguments


def check(session: Session, item: Input, folder: Path, needs: Needs) -> None:
    oat = session.path(item, ".oat")
    compile_app(session, item, oat, needs)
    arguments = prepare_arguments(session, item, folder, needs)
    options = [*needs.runtime_options, *session.options.runtime_option]
    result = session.run(item, oat, options, arguments, needs.with_stderr)
    expected = (folder / "expected.txt").read_text()
    if result.returncode != needs.exit_status or result.stdout != expected:
        lines = expected.splitlines(), result.stdout.splitlines()
        difference = difflib.unified_diff(*lines, "expected", "actual", n=1, lineterm="")
        shown = [
            *islice(difference, SHOWN_LINES),
            *(result.stderr or "").splitlines()[:SHOWN_LINES],
        ]
        raise ToolError("\n".join([f"exit status {result.returncode}", *shown]))


def check_all(session: Session) -> int:
    paths = [PROGRAMS, REPOSITORY / "tests" / "jni", *session.options.paths]
    programs = [(i, i.folder) for i in find_inputs(paths, session.options.only) if i.folder]
    print(f"boot image: {session.system.image}")
    passes = failures = 0
    for item, folder in programs:
        try:
            check(session, item, folder, Needs.of(folder))
            passes += 1
            print(f"ok    {item.name}", flush=True)
        except ToolError as error:
            failures += 1
            print(f"FAIL  {item.name}: {error}".replace("\n", "\n      "), flush=True)
    print(f"{passes} of {passes + failures} passed")
    return 1 if failures or not programs else 0


def main(words: list[str]) -> int:
    parser = argparse.ArgumentParser(prog="run-programs", description=__doc__)
    add_options(parser, "further programs, or folders of them, besides the repository's own")
    add = parser.add_argument
    add("--quick", action="store_true", help="use the system's own compiler instead")
    add("--allow-interpreted", action="store_true", help="accept methods without code")
    add("--runtime-option", action="append", default=[], metavar="OPTION", help="such as -Xmx16m")
    return run_command(parser, words, check_all)
