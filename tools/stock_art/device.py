"""The `device` subcommand: a runtime that starts oatmill as its dex2oat, as it would on a phone."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from . import ToolError
from .elf import Elf
from .guest import Guest, note
from .system import BOOT_JARS, ICU_DATA, System

OATMILL_SECTION = ".oatmill"


class Device(Guest):
    """`directory` holds its `system` and `data`. The cache in it lasts from one run to the next."""

    def __init__(
        self, system: System, directory: Path, oatmill: Path, boot: str, log_level: str
    ) -> None:
        if system.is_arm:
            raise ToolError("device needs an x86 system, since qemu cannot start another program")
        system.require(ICU_DATA, "give ICU 51 data with --icu")
        directory = directory.resolve()
        self._root = directory / "system"
        if self._root.exists() and not (self._root / "bin/dex2oat.stock").is_symlink():
            raise ToolError(f"{self._root} exists, and was not made by this tool")
        (directory / "data").mkdir(parents=True, exist_ok=True)
        super().__init__(system, directory / "data", boot, log_level)

        shutil.rmtree(self._root, ignore_errors=True)
        shutil.copytree(system.root, self._root, symlinks=True)
        (self._root / "bin/dex2oat").unlink()
        (self._root / "bin/dex2oat").symlink_to(oatmill.resolve(strict=True))
        # The host's kernel cannot start the stock compiler, but the loader can.
        (self._root / "bin/dex2oat.stock").symlink_to(self._support / "loader")

    def _environment(self) -> dict[str, str]:
        jars = [f"framework/{jar}.jar" for jar in BOOT_JARS]
        chosen = jars if self._boot == "full" else jars[:1]
        return super()._environment() | {
            "ANDROID_ROOT": str(self._root),
            "BOOTCLASSPATH": ":".join(f"/system/{j}" for j in chosen if j in self.system.files),
            "STOCK_ART_DEVICE": "1",
            "STOCK_ART_LINKED_PROGRAM": str(self.system.require("bin/dex2oat")),
        }

    def run(self, app: Path, arguments: Sequence[str], variables: dict[str, str]) -> int:
        """Runs an app. Fails if the cache then holds any code that is not oatmill's."""
        options = ["-XXlib:libart.so", "-Ximage:/system/framework/boot.art", "-Xmx256m"]
        class_path = ["-cp", str(app.resolve(strict=True))]
        status = self.execute("dalvikvm", [*options, *class_path, *arguments], variables=variables)
        files = [path for path in sorted(self.data.rglob("*")) if _is_elf(path)]
        for path in files:
            if not Elf(path).section(OATMILL_SECTION):
                raise ToolError(f"{path} has the stock compiler's code")
        note(f"OAT files in {self.data}, all with oatmill's code: {len(files)}")
        return status


def _is_elf(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"
