"""The programs and libraries to compile."""

import hashlib
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from stock_art import ToolError
from stock_art.run import DEX_SUFFIXES

DEX_035 = b"dex\n035\0"
REPOSITORY = Path(__file__).resolve().parents[2]
PROGRAMS = REPOSITORY / "tests" / "programs"


@dataclass(frozen=True)
class Input:
    """A dex file or archive. In a folder with `expected.txt` it is a program with a class Main."""

    name: str
    group: str
    app: Path
    folder: Path | None
    given_location: str | None = None

    @property
    def location(self) -> str:
        return self.given_location or f"/data/app/app{self.app.suffix}"

    @property
    def loads_on_kitkat(self) -> bool:
        if not zipfile.is_zipfile(self.app):
            return self.app.read_bytes().startswith(DEX_035)
        with zipfile.ZipFile(self.app) as archive:
            has_code = "classes.dex" in archive.namelist()
            return has_code and archive.read("classes.dex").startswith(DEX_035)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.app.read_bytes()).hexdigest()


def _find(path: Path) -> Iterator[Input]:
    if path.is_file():
        if path.suffix in DEX_SUFFIXES:
            yield Input(path.stem, path.parent.name, path, None)
    elif (path / "expected.txt").exists():
        app = path / "app.jar" if (path / "app.jar").exists() else path / "classes.dex"
        yield Input(path.name, path.parent.name, app, path)
    else:
        for child in sorted(path.iterdir()):
            yield from _find(child)


def find_inputs(paths: Iterable[Path], only: Sequence[str]) -> list[Input]:
    """Searches `paths`, and keeps what has any of `only` in its GROUP/NAME."""
    found = [item for path in paths for item in _find(path.resolve(strict=True))]
    kept = [i for i in found if not only or any(part in f"{i.group}/{i.name}" for part in only)]
    if not kept:
        raise ToolError("no input matches")
    return kept
