"""What the commands share: their options, the Android system and the compiler under test."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from stock_art import ToolError
from stock_art.elf import EM_ARM, machine_of

from .inputs import REPOSITORY, Input

Result = subprocess.CompletedProcess[str]
Words = Sequence[str | Path]
RUN_SECONDS = 600


def execute(command: Words, seconds: int = RUN_SECONDS, with_stderr: bool = False) -> Result:
    """`timeout` ends the whole process group, emulator included, with status 124."""
    return subprocess.run(
        ["timeout", "--kill-after=5", str(seconds), *command],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT if with_stderr else subprocess.PIPE,
        text=True,
        errors="replace",
    )


def checked(result: Result) -> Result:
    if result.returncode:
        command = " ".join(map(str, result.args[3:]))
        raise ToolError(f"{command} ended with status {result.returncode}:\n{result.stderr}")
    return result


def report_of(result: Result) -> dict[str, Any]:
    """The JSON with which --count and --time end stderr."""
    report: dict[str, Any] = json.loads(result.stderr.splitlines()[-1])
    return report


class System:
    """An Android 4.4 system directory."""

    def __init__(
        self, directories: str, boot: str, icu: Path | None = None, image: Path | None = None
    ) -> None:
        self._command: list[str | Path] = [REPOSITORY / "tools" / "stock-art", "--boot", boot]
        self._command += [f"--system={name}" for name in directories.split(":") if name]
        self._command += [f"--icu={icu}"] if icu else []
        self._command += [f"--image={image}"] if image else []

    def command(self, *words: str | Path) -> Words:
        return [*self._command, *words]

    def call(self, *words: str | Path) -> Result:
        return execute(self.command(*words))

    @cached_property
    def image(self) -> Path:
        result = subprocess.run(self.command("image"), stdout=subprocess.PIPE, text=True)
        if result.returncode:
            raise ToolError("there is no boot image to compile against")
        return Path(result.stdout.strip())

    @cached_property
    def is_arm(self) -> bool:
        return machine_of(self.image.with_suffix(".oat")) == EM_ARM

    def compile_with_quick(self, item: Input, oat: Path, *options: str) -> Result:
        files = [f"--dex-file={item.app}", f"--dex-location={item.location}", f"--oat-file={oat}"]
        return checked(self.call("dex2oat", "--time", "-j1", *files, *options))


class Session:
    """One use of a command. `scratch` goes away when it ends."""

    def __init__(self, options: argparse.Namespace, flags: list[str], scratch: Path) -> None:
        self.options = options
        self.system = System(options.system, options.boot, options.icu, options.image)
        self.flags = flags
        self.scratch = scratch

    @cached_property
    def oatmill(self) -> Path:
        if self.options.oatmill:
            return Path(self.options.oatmill).resolve(strict=True)
        build = ["cargo", "build", "--release", "--bin=oatmill", "--message-format=json"]
        result = subprocess.run(build, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)
        if result.returncode:
            raise ToolError("cannot build oatmill")
        built = (json.loads(line).get("executable") for line in result.stdout.splitlines())
        return Path(next(path for path in built if path))

    def path(self, item: Input, suffix: str) -> Path:
        return self.scratch / f"{item.group}-{item.name}{suffix}"

    def compile_command(self, item: Input, oat: Path, *options: str) -> Words:
        backend = "thumb2" if self.system.is_arm else "x86"
        target = [f"--backend={backend}", f"--boot-image={self.system.image}"]
        files: Words = [item.app, "-o", oat, f"--dex-location={item.location}"]
        return [self.oatmill, "compile", *files, *target, *options, *self.flags]

    def compile(self, item: Input) -> Path:
        oat = self.path(item, ".oat")
        checked(execute(self.compile_command(item, oat)))
        return oat

    def run(
        self,
        item: Input,
        oat: Path,
        options: Words = (),
        arguments: Words = (),
        with_stderr: bool = False,
    ) -> Result:
        """stock-art fails unless the runtime accepts and uses exactly this OAT file."""
        preloads = [f"--preload={path}" for path in self.options.preload]
        words: Words = [f"--oat={oat}", *preloads, *options, item.app, "Main", *arguments]
        command = self.system.command("run", f"--log={'S' if with_stderr else 'W'}", *words)
        return execute(command, self.options.timeout, with_stderr)


def add_options(parser: argparse.ArgumentParser, paths_help: str) -> None:
    parser.epilog = "Words after -- go to `oatmill compile`."
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="PATH", help=paths_help)
    add(
        "--system",
        default=os.environ.get("ANDROID_SYSTEM", ""),
        metavar="DIR",
        help="an Android 4.4 system directory, and fallbacks after ':' (default: $ANDROID_SYSTEM)",
    )
    add("--boot", choices=["core", "full"], default="full", help="which boot image to make")
    add("--image", type=Path, metavar="FILE", help="a boot.art to use in place of that one")
    add("--icu", type=Path, metavar="FILE", help="icudt51l.dat, if the system lacks it")
    add("--oatmill", metavar="FILE", help="the compiler (default: a fresh release build)")
    add("--only", action="append", default=[], metavar="TEXT", help="a part of the names to take")
    add("--timeout", type=int, default=RUN_SECONDS, metavar="SECONDS", help="for each run")
    add("--preload", action="append", default=[], metavar="LIBRARY", help="load into the runtime")


def run_command(
    parser: argparse.ArgumentParser, words: list[str], body: Callable[[Session], int]
) -> int:
    end = words.index("--") if "--" in words else len(words)
    options = parser.parse_intermixed_args(words[:end])
    try:
        with tempfile.TemporaryDirectory(prefix="oatmill-") as scratch:
            return body(Session(options, words[end + 1 :], Path(scratch)))
    except (ToolError, OSError) as error:
        print(f"{parser.prog}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
