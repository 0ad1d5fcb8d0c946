"""usage: stock-art [OPTIONS] SUBCOMMAND [OPTIONS] ...

  image                     print the path of the boot image, making it on first use
  dex2oat ARGS              run the system's dex2oat
  oatdump ARGS              run the system's oatdump
  run [-RUNTIME_OPTION...] APP MAINCLASS [ARGS]
                            run an app, with exactly the OAT file of --oat if given
  device DIR OATMILL APP MAINCLASS [ARGS]
                            run an app on a system in DIR whose dex2oat is OATMILL; takes --env
  cc LIBRARY SOURCE...      build a shared library from C that needs no headers of libc
  oatstat OAT [--csv FILE]  print an OAT file's sizes as JSON; needs no system

options:
  --system DIR      an Android 4.4 system directory; further ones supply missing files
                    (default: $ANDROID_SYSTEM, separated by ':')
  --icu FILE        icudt51l.dat from elsewhere (default: $ANDROID_ICU)
  --boot core|full  a boot image of core-libart.jar only, or of every boot jar (default)
  --image FILE      this boot.art and the boot.oat beside it, in place of the system's own
  --log V|D|I|W|E|F|S
                    the lowest log level shown on stderr (default W)
  --time            print the program's time and peak memory as JSON on stderr

options of run:
  --oat FILE        the OAT file (default: the output of the system's dex2oat)
  --location PATH   without --oat, the dex location to record (default /data/app/NAME)
  --env NAME=VALUE  an environment variable for the app
  --preload LIBRARY a shared library to load before the runtime; may be repeated
  --count           ARM: print guest instruction counts as JSON on stderr
  --cycles          ARM: the same, with an estimate of the main thread's cycles
  --profile         ARM: print the functions with the most instructions on stderr
  --write-profile FILE
                    ARM: write the app's hot methods, for oatmill's --profile

The exit status is the program's, 128+N if signal N ended it, or 125 if this tool failed.
"""

import os
import signal
import sys
import tempfile
from pathlib import Path

from . import ToolError
from .cache import cache_root
from .device import Device
from .guest import Guest, note
from .image import GivenImage
from .oatstat import oatstat
from .run import Request, run
from .support import build_library
from .system import System

TOOL_FAILURE = 125
COMMON_OPTIONS = ("--system", "--icu", "--boot", "--image", "--log", "--time")
COUNTERS = ("--count", "--cycles", "--profile")
OPTIONS = {
    "image": COMMON_OPTIONS,
    "dex2oat": COMMON_OPTIONS,
    "oatdump": COMMON_OPTIONS,
    "run": (
        *COMMON_OPTIONS,
        "--oat",
        "--location",
        "--env",
        "--preload",
        "--write-profile",
        *COUNTERS,
    ),
    "device": ("--system", "--icu", "--boot", "--log", "--env"),
    "cc": COMMON_OPTIONS,
    "oatstat": (*COMMON_OPTIONS, "--csv"),
}
SWITCHES = ("--time", *COUNTERS)


class Arguments:
    """Takes our options off the front of the words, leaving the rest for the Android program."""

    def __init__(self, words: list[str]) -> None:
        self.words = words
        self._values: dict[str, list[str]] = {}

    def take_options(self, names: tuple[str, ...]) -> None:
        while self.words and self.words[0].partition("=")[0] in names:
            name, equals, value = self.words.pop(0).partition("=")
            if not equals and name not in SWITCHES:
                value = self.take(f"a value for {name}")
            self._values.setdefault(name, []).append(value)

    def take(self, what: str) -> str:
        if not self.words:
            raise ToolError(f"expected {what}; try --help")
        return self.words.pop(0)

    def expect_end(self) -> None:
        if self.words:
            raise ToolError(f"unexpected argument {self.words[0]}; try --help")

    def all(self, name: str) -> list[str]:
        return self._values.get(name, [])

    def has(self, name: str) -> bool:
        return name in self._values

    def last(self, name: str) -> str | None:
        return self._values[name][-1] if self.has(name) else None

    def path(self, name: str) -> Path | None:
        return Path(self._values[name][-1]) if self.has(name) else None

    def choice(self, name: str, choices: list[str], default: str) -> str:
        value = self.last(name) or default
        if value not in choices:
            raise ToolError(f"{name} takes one of {' '.join(choices)}")
        return value


def _env(arguments: Arguments) -> dict[str, str]:
    return dict(pair.partition("=")[::2] for pair in arguments.all("--env"))


def _request(arguments: Arguments) -> Request:
    runtime_options = []
    while (word := arguments.take("APP")).startswith("-"):
        if word.startswith(("--", "-Ximage:", "-XXlib:")) or word in ("-cp", "-classpath"):
            raise ToolError(f"run does not take {word}; try --help")
        runtime_options.append(word)
        arguments.take_options(OPTIONS["run"])
    if (main_class := arguments.take("MAINCLASS")).startswith("-"):
        raise ToolError(f"{main_class} must come before APP")
    if arguments.has("--oat") and arguments.has("--location"):
        raise ToolError("--location is not for --oat: an OAT file records its own")
    return Request(
        app=Path(word),
        main_class_and_arguments=[main_class, *arguments.words],
        runtime_options=runtime_options,
        variables=_env(arguments),
        preloads=[Path(name).resolve(strict=True) for name in arguments.all("--preload")],
        oat=arguments.path("--oat"),
        location=arguments.last("--location"),
        count=arguments.has("--count") or arguments.has("--cycles"),
        cycles=arguments.has("--cycles"),
        profile=arguments.has("--profile"),
        profile_file=arguments.path("--write-profile"),
        report_time=arguments.has("--time"),
    )


def _system(arguments: Arguments) -> System:
    directories = arguments.all("--system") or os.environ.get("ANDROID_SYSTEM", "").split(":")
    icu = arguments.last("--icu") or os.environ.get("ANDROID_ICU")
    return System([Path(name) for name in directories if name], Path(icu) if icu else None)


def _boot_and_log_level(arguments: Arguments) -> tuple[str, str]:
    boot = arguments.choice("--boot", ["core", "full"], default="full")
    return boot, arguments.choice("--log", list("VDIWEFS"), default="W")


def _guest(arguments: Arguments, data: Path) -> Guest:
    boot, log_level = _boot_and_log_level(arguments)
    given = GivenImage.at(path) if (path := arguments.path("--image")) else None
    return Guest(_system(arguments), data, boot, log_level, given)


def _dispatch(arguments: Arguments) -> int:
    arguments.take_options(COMMON_OPTIONS)
    command = arguments.take("a subcommand")
    if command in ("-h", "--help"):
        print(__doc__, end="")
        return 0
    if command not in OPTIONS:
        raise ToolError(f"unknown subcommand {command}; try --help")
    arguments.take_options(OPTIONS[command])

    if command == "oatstat":
        oat = Path(arguments.take("OAT"))
        arguments.take_options(OPTIONS[command])
        arguments.expect_end()
        oatstat(oat, arguments.path("--csv"))
        return 0

    if command == "cc":
        library = Path(arguments.take("LIBRARY"))
        build_library(_system(arguments), library, arguments.take("SOURCE"), *arguments.words)
        return 0

    if command == "device":
        directory, oatmill, app = (Path(arguments.take(name)) for name in ("DIR", "OATMILL", "APP"))
        device = Device(_system(arguments), directory, oatmill, *_boot_and_log_level(arguments))
        return device.run(app, [arguments.take("MAINCLASS"), *arguments.words], _env(arguments))

    cache_root().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="data-", dir=cache_root()) as name:
        data = Path(name)
        if command == "image":
            arguments.expect_end()
            print(_guest(arguments, data).image())
            return 0
        if command == "run":
            request = _request(arguments)
            return run(_guest(arguments, data), request)
        guest, report_time = _guest(arguments, data), arguments.has("--time")
        if command == "dex2oat":
            return guest.dex2oat(arguments.words, report_time)
        return guest.execute("oatdump", arguments.words, report_time=report_time)


def main(words: list[str]) -> int:
    for number in signal.SIGINT, signal.SIGTERM:  # Exit through the clean-up above.
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        return _dispatch(Arguments(words))
    except (ToolError, OSError) as error:
        note(f"error: {error}")
        return TOOL_FAILURE
