"""Starts a system's programs, and makes its boot image."""

import json
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import ToolError
from .cache import build_once, find_program
from .confine import confine
from .image import GivenImage
from .support import CONTEXT_SLOT_FILE, support_directory
from .system import BOOT_JARS, System, zip_has

IMAGE_BASE = 0x60000000
HEAP = ("-Xms64m", "-Xmx256m")
LARGEST_THREAD_ID = 0xFFFF  # A mutex of Android 4.4's libc has 16 bits for its owner.


def note(message: str) -> None:
    print(f"stock-art: {message}", file=sys.stderr, flush=True)


def qemu() -> str:
    return find_program(["qemu-arm"], "qemu-user")


def runtime_args(options: Sequence[str]) -> list[str]:
    return [word for option in options for word in ("--runtime-arg", option)]


class Guest:
    """`data` is $ANDROID_DATA: an empty directory that no other process uses."""

    def __init__(
        self, system: System, data: Path, boot: str, log_level: str, given: GivenImage | None = None
    ) -> None:
        self.system = system
        self.data = data
        self._boot = boot
        self._given = given
        self._log_level = log_level
        self._support = support_directory(system)
        (data / "dalvik-cache").mkdir(exist_ok=True)
        if os.getpid() > LARGEST_THREAD_ID - 1000:
            note(f"process ids over {LARGEST_THREAD_ID} can hang Android; see docs/stock-art.md")

    def execute(
        self,
        program: str,
        arguments: Sequence[str],
        *,
        variables: Mapping[str, str] | None = None,
        preloads: Sequence[Path] = (),
        qemu_options: Sequence[str] = (),
        report_time: bool = False,
    ) -> int:
        """Runs bin/`program`. Returns its exit status, or 128 plus the signal that ended it."""
        path = str(self.system.require(f"bin/{program}"))
        loader = str(self._support / "loader")
        environment = {**(variables or {}), **self._environment()}
        linking = {
            "LD_LIBRARY_PATH": f"{self._support}:{self.system.root}/lib",
            # The shim comes first, since its constructor resets the signal handlers.
            "LD_PRELOAD": ":".join(["libstockart-shim.so", *map(str, preloads)]),
        }
        if self.system.is_arm:
            executable = qemu()
            command = [executable, "-cpu", "cortex-a15", *qemu_options]
            for name, value in linking.items():  # For the guest only: qemu has a linker too.
                command += ["-E", f"{name}={value}"]
            command += ["-0", path, loader, *arguments]
        else:
            executable, command = loader, [path, *arguments]
            environment |= linking

        start = time.monotonic()
        try:
            child = subprocess.Popen(
                command,
                executable=executable,
                env=environment,
                preexec_fn=confine,
                close_fds=False,  # For dex2oat's --zip-fd and --oat-fd.
            )
        except subprocess.SubprocessError as error:
            raise ToolError("cannot forbid sockets: this kernel refuses seccomp filters") from error
        _, wait_status, usage = os.wait4(child.pid, 0)
        status = child.returncode = os.waitstatus_to_exitcode(wait_status)
        if report_time:
            _report_time(time.monotonic() - start, usage)
        if status >= 0:
            return status
        if -status != signal.SIGPIPE:
            note(f"{program} ended by signal {-status} ({signal.strsignal(-status)})")
        return 128 - status

    def _environment(self) -> dict[str, str]:
        environment = {
            "ANDROID_ROOT": str(self.system.root),
            "ANDROID_DATA": str(self.data),
            "STOCK_ART_LINKER": str(self.system.require("bin/linker")),
            "STOCK_ART_LOG": self._log_level,
            "TZ": "",  # UTC. libc would look for any other zone at a path we cannot redirect.
        }
        if self._given:
            # The runtime opens the path that the image records, which may hold another pair's file.
            environment["STOCK_ART_BOOT_OAT_LOCATION"] = self._given.oat_location
            environment["STOCK_ART_BOOT_OAT"] = str(self._given.oat)
        if (slot := self._support / CONTEXT_SLOT_FILE).exists():
            environment["STOCK_ART_CONTEXT_SLOT"] = slot.read_text()
        return environment

    def dex2oat(self, arguments: Sequence[str], report_time: bool = False) -> int:
        """Supplies a heap size and the boot image, unless `arguments` has its own."""
        defaults = runtime_args(HEAP)
        if not any(word.startswith(("--image=", "--boot-image=")) for word in arguments):
            defaults.append(f"--boot-image={self.image()}")
        return self.execute("dex2oat", [*defaults, *arguments], report_time=report_time)

    def check_boot_oat(self) -> None:
        """After a run: fails unless the runtime used the OAT file of the image that was given."""
        if self._given and not (self.data / "opened-boot-oat").exists():
            raise ToolError(f"the runtime never opened {self._given.oat}")

    def image(self) -> Path:
        if self._given:
            return self._given.path
        return build_once(self.system.cache / f"boot-{self._boot}", self._make_image) / "boot.art"

    def _make_image(self, directory: Path) -> None:
        """Passes what the runtime's own GenerateImage() passes on a device's first boot."""
        advice = "it must hold classes.dex, so an odexed one needs a fallback --system"
        self.system.require("framework/core-libart.jar", advice)
        framework = self.system.require("framework/framework.jar", advice)
        if not zip_has(framework, "preloaded-classes"):
            raise ToolError(f"{framework.resolve()} has no preloaded-classes")

        note(f"making the {self._boot} boot image; this happens once")
        arguments = [
            f"--image={directory}/boot.art",
            f"--oat-file={directory}/boot.oat",
            f"--base={IMAGE_BASE:#x}",
            "--image-classes-zip=/system/framework/framework.jar",
            "--image-classes=preloaded-classes",
            *runtime_args(["-Xms64m", "-Xmx64m"]),
        ]
        for jar in BOOT_JARS if self._boot == "full" else BOOT_JARS[:1]:
            if f"framework/{jar}.jar" in self.system.files:
                arguments.append(f"--dex-file=/system/framework/{jar}.jar")
            else:
                note(f"leaving out {jar}.jar, which is missing or holds no classes.dex")
        if status := self.execute("dex2oat", arguments):
            raise ToolError(
                f"dex2oat could not make the {self._boot} boot image (status {status}); "
                'see "Incomplete system directories" in docs/stock-art.md'
            )


def _report_time(wall: float, usage: resource.struct_rusage) -> None:
    report = {
        "wall_s": round(wall, 3),
        "user_s": round(usage.ru_utime, 3),
        "sys_s": round(usage.ru_stime, 3),
        "max_rss_kib": usage.ru_maxrss,
    }
    print(json.dumps(report), file=sys.stderr)
