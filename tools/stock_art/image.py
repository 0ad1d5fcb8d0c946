"""A boot image that the user gives, such as one from `oatmill boot`."""

import struct
from dataclasses import dataclass
from pathlib import Path

from . import ToolError
from .elf import u32

MAGIC = b"art\n005\0"
BASE, ROOTS = 8, 44  # Offsets in the header.
OAT_LOCATION_ROOT = 4
ARRAY_DATA = 12
STRING_VALUE, STRING_COUNT, STRING_OFFSET = 8, 12, 20


@dataclass(frozen=True)
class GivenImage:
    path: Path
    oat: Path
    oat_location: str  # The path that the image records for `oat`.

    @staticmethod
    def at(path: Path) -> "GivenImage":
        oat = path.with_suffix(".oat").resolve(strict=True)
        if oat != path.resolve().with_suffix(".oat"):
            raise ToolError(f"{path} and {oat} must lie side by side")
        image = path.read_bytes()
        if not image.startswith(MAGIC):
            raise ToolError(f"{path} is not a boot image of Android 4.4")
        try:
            return GivenImage(path.resolve(), oat, _oat_location(image))
        except (struct.error, UnicodeDecodeError) as error:
            raise ToolError(f"{path} is damaged") from error


def _oat_location(image: bytes) -> str:
    base = u32(image, BASE)

    def field(address: int, offset: int) -> int:
        return u32(image, address - base + offset)

    text = field(u32(image, ROOTS), ARRAY_DATA + 4 * OAT_LOCATION_ROOT)
    start = field(text, STRING_VALUE) - base + ARRAY_DATA + 2 * field(text, STRING_OFFSET)
    return image[start : start + 2 * field(text, STRING_COUNT)].decode("utf-16-le")
