"""Builds the code that runs beside Android's own: the loader, the shim and the stand-ins."""

from pathlib import Path

from . import ToolError
from .cache import SOURCES, build_once, compile_c, digest, find_program
from .elf import Elf
from .system import System

# Only the Portable back end uses these. They are replaced together if any is missing.
LLVM_LIBRARIES = ("libLLVM.so", "libbcc.so", "libbcinfo.so")
CONTEXT_SLOT_FILE = "context-slot"
FLAGS = (
    "-O2 -ffreestanding -fno-stack-protector -fno-unwind-tables -nostdlib "
    "-Wl,-z,noexecstack,-z,max-page-size=4096,--hash-style=sysv"
).split()


def support_directory(system: System) -> Path:
    """Returns a directory that holds `loader` and the libraries to search before the system's."""
    inputs = [Path(__file__), *(SOURCES / f"{name}.c" for name in ("loader", "properties", "shim"))]
    name = f"support-{digest([path.read_bytes() for path in inputs])}"
    return build_once(system.cache / name, lambda output: _build(system, output))


def _compiler(system: System) -> list[str]:
    if system.is_arm:
        names = ["arm-linux-gnueabihf-gcc", "arm-linux-gnueabi-gcc"]
        gcc = find_program(names, "gcc-arm-linux-gnueabihf")
        return [gcc, "-marm", "-march=armv7-a", "-mfloat-abi=softfp", "-mfpu=vfpv3-d16", *FLAGS]
    return [find_program(["gcc"], "gcc"), "-m32", *FLAGS]


def _shared_library(system: System, output: Path, *inputs: str | Path) -> Path:
    options = ["-shared", "-fPIC", f"-Wl,-soname,{output.name},--no-as-needed"]
    compile_c(*_compiler(system), *options, "-o", output, *inputs)
    return output


def build_library(system: System, output: Path, *inputs: str | Path) -> None:
    """Builds a library against the system's libc, libdl and each -lNAME, without an NDK."""
    words = [*map(str, inputs), "-lc", "-ldl"]
    found = [system.require(f"lib/lib{w[2:]}.so") if w.startswith("-l") else w for w in words]
    _shared_library(system, output, *found)


def _build(system: System, output: Path) -> None:
    def library(name: str, *inputs: Path) -> Path:
        return _shared_library(system, output / name, *inputs)

    compile_c(
        *_compiler(system), "-static", "-fno-pie", "-o", output / "loader", SOURCES / "loader.c"
    )
    libc, libdl = system.require("lib/libc.so"), system.require("lib/libdl.so")
    properties = library("libstockart-properties.so", SOURCES / "properties.c", libdl)
    library("libstockart-shim.so", SOURCES / "shim.c", properties, libc, libdl)

    if all(f"lib/{name}" in system.files for name in LLVM_LIBRARIES):
        return
    art_compiler = Elf(system.require("lib/libart-compiler.so"))
    source = output / "stand-in.c"
    source.write_text(_stand_in_source(_llvm_imports(system, art_compiler)))
    for name in LLVM_LIBRARIES:
        library(name, source)
    (output / CONTEXT_SLOT_FILE).write_text(str(_context_slot_distance(art_compiler)))


def _llvm_imports(system: System, user: Elf) -> list[str]:
    """Returns the imports of `user` that none of its other dependencies provides."""
    imports = {s.name for s in user.symbols if not s.defined and not s.weak}
    for name in user.needed:
        if name not in LLVM_LIBRARIES:
            imports -= {s.name for s in Elf(system.require(f"lib/{name}")).symbols if s.defined}
    return sorted(imports)


def _stand_in_source(symbols: list[str]) -> str:
    """The functions must return: static constructors register LLVM command-line options."""
    lines = ["static void do_nothing(void) {}"]
    lines += [f'void {name}(void) __attribute__((alias("do_nothing")));' for name in symbols]
    return "\n".join(lines) + "\n"


def _context_slot_distance(art_compiler: Elf) -> int:
    """See skip_llvm_context() in shim.c."""
    function = art_compiler.symbol("ArtInitQuickCompilerContext")
    slots = art_compiler.pointers_to(function)
    if len(slots) != 1:
        raise ToolError(f"this libart-compiler.so needs the real {', '.join(LLVM_LIBRARIES)}")
    return slots[0] - function
