"""The `run` subcommand: runs an app with exactly one OAT file, or fails."""

import posixpath
import struct
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import ToolError
from .counts import Counts, plugin_options
from .elf import u32
from .guest import Guest, note
from .oat import Oat
from .system import ICU_DATA

DEX_SUFFIXES = (".dex", ".jar", ".apk", ".zip")


@dataclass(frozen=True)
class Request:
    app: Path
    main_class_and_arguments: Sequence[str]
    runtime_options: Sequence[str]
    variables: Mapping[str, str]
    preloads: Sequence[Path]
    oat: Path | None
    location: str | None
    count: bool
    cycles: bool
    profile: bool
    profile_file: Path | None
    report_time: bool


def run(guest: Guest, request: Request) -> int:
    counting = request.count or request.profile or request.profile_file is not None
    if counting and not guest.system.is_arm:
        raise ToolError("--count, --cycles, --profile and --write-profile need an ARM system")
    guest.system.require(ICU_DATA, "give ICU 51 data with --icu")
    app = request.app.resolve(strict=True)
    image = guest.image()
    oat = Oat(request.oat.resolve() if request.oat else _compile(guest, app, request))
    _check_instruction_set(oat, guest)
    location = _dex_location(oat)
    _check_location(location)

    blocks = guest.data / "blocks"
    status = guest.execute(
        "dalvikvm",
        ["-XXlib:libart.so", f"-Ximage:{image}", "-Xmx256m", *request.runtime_options]
        + ["-cp", location, *request.main_class_and_arguments],
        variables={
            **request.variables,
            # The runtime looks for the OAT file of X.apk at X.odex. The shim redirects both.
            "STOCK_ART_DEX_LOCATION": location,
            "STOCK_ART_DEX": str(app),
            "STOCK_ART_OAT_LOCATION": location[:-3] + "odex",
            "STOCK_ART_OAT": str(oat.path),
        },
        preloads=request.preloads,
        qemu_options=plugin_options(blocks, request.cycles) if counting else (),
        report_time=request.report_time,
    )

    guest.check_boot_oat()
    if (guest.data / "wanted-dex2oat").exists():
        reason = _mismatch(oat, app, image) or "see the log, or did the app load other dex files?"
        raise ToolError(f"OAT file rejected; a device would have run dex2oat: {reason}")
    if not (guest.data / "opened-oat").exists():
        raise ToolError(f"the runtime never opened the OAT file (status {status})")
    if counting and not blocks.exists():
        note("no counts, since the program did not exit normally")
    elif counting:
        libart = guest.system.require("lib/libart.so").resolve()
        counts = Counts(blocks, oat.path, image.with_suffix(".oat"), libart)
        if request.profile:
            counts.print_profile()
        if request.profile_file:
            request.profile_file.write_text(counts.baseline_profile(oat))
        if request.count:
            counts.print_totals()
    return status


def _compile(guest: Guest, app: Path, request: Request) -> Path:
    location = request.location or f"/data/app/{request.app.name}"
    _check_location(location)
    oat = guest.data / "app.oat"
    arguments = [f"--dex-file={app}", f"--dex-location={location}", f"--oat-file={oat}", "-j1"]
    if status := guest.dex2oat(arguments):
        raise ToolError(f"dex2oat could not compile {app} (status {status})")
    return oat


def _check_instruction_set(oat: Oat, guest: Guest) -> None:
    """The runtime does not check this: it would jump into the other processor's code."""
    expected = ("Thumb2", "Arm") if guest.system.is_arm else ("X86",)
    if oat.instruction_set not in expected:
        raise ToolError(f"{oat.path} is for {oat.instruction_set}, not {expected[0]}")


def _dex_location(oat: Oat) -> str:
    if len(oat.dex_files) != 1:
        raise ToolError(f"{oat.path} holds {len(oat.dex_files)} dex files; an app's holds one")
    return oat.dex_files[0].location


def _check_location(location: str) -> None:
    """A class loader canonicalises its path, so it would never ask for any other kind."""
    canonical = "/" + posixpath.normpath(location).lstrip("/")
    usable = location.isprintable() and ":" not in location and location.endswith(DEX_SUFFIXES)
    if location != canonical or not usable:
        raise ToolError(
            f"the dex location {location!r} must be an absolute, normalised path without ':' "
            f"that ends in one of {' '.join(DEX_SUFFIXES)}"
        )


def _location_checksum(app: Path) -> int:
    if zipfile.is_zipfile(app):
        with zipfile.ZipFile(app) as archive:
            return archive.getinfo("classes.dex").CRC
    return u32(app.read_bytes(), 8)


def _mismatch(oat: Oat, app: Path, image: Path) -> str | None:
    """Explains a rejection. The verdict is the runtime's alone."""
    with image.open("rb") as file:
        image_checksum, image_oat_begin = struct.unpack("<24xI4xI", file.read(36))
    version = Oat(image.with_suffix(".oat")).version
    if oat.version != version:
        return f"its version is {oat.version}, not {version}"
    if oat.image_oat_begin == image_oat_begin + 1 and oat.image_checksum == image_checksum:
        return "it has implicit checks, so --preload their library (docs/implicit-checks.md)"
    for field, actual, expected in (
        ("image checksum", oat.image_checksum, image_checksum),
        ("image OAT address", oat.image_oat_begin, image_oat_begin),
        ("dex location checksum", oat.dex_files[0].location_checksum, _location_checksum(app)),
    ):
        if actual != expected:
            return f"its {field} is {actual:#010x}, not {expected:#010x}"
    return None
