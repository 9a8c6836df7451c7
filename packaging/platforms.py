"""The platforms that have packages, and which of them an executable runs on.

The answer is read from the executable, so a package cannot claim more than its binary can do.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from macholib import mach_o
from macholib.MachO import MachO


class PackagingError(Exception):
    """A problem that the person who is packing can put right."""


@dataclass(frozen=True)
class Platform:
    """One system and processor, as Rust, npm and wheels name them."""

    target: str
    npm_os: str
    npm_cpu: str
    wheel_cpu: str


LINUX_X64 = Platform("x86_64-unknown-linux-gnu", "linux", "x64", "x86_64")
LINUX_ARM = Platform("aarch64-unknown-linux-gnu", "linux", "arm64", "aarch64")
MACOS_X64 = Platform("x86_64-apple-darwin", "darwin", "x64", "x86_64")
MACOS_ARM = Platform("aarch64-apple-darwin", "darwin", "arm64", "arm64")
PLATFORMS = [LINUX_X64, LINUX_ARM, MACOS_X64, MACOS_ARM]

ELF_MAGIC = b"\x7fELF"
ELF_MACHINES = {"EM_X86_64": LINUX_X64, "EM_AARCH64": LINUX_ARM}
MACH_O_MAGIC = b"\xcf\xfa\xed\xfe"
MACH_O_MACHINES = {0x01000007: MACOS_X64, 0x0100000C: MACOS_ARM}

# Rust supports nothing older, and installers know no older tag for ARM.
OLDEST_GLIBC = (2, 17)
# A manylinux tag promises that the binary needs only what every distribution has.
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|util|pthread|gcc_s)|ld-linux-[\w-]+)\.so\.\d+")


def identify(binary: Path) -> tuple[Platform, str]:
    """Returns the executable's platform, and the platform tag of a wheel that holds it."""
    with binary.open("rb") as stream:
        magic = stream.read(4)
        if magic == ELF_MAGIC:
            return identify_linux(ELFFile(stream))
    if magic == MACH_O_MAGIC:
        return identify_macos(binary)
    raise PackagingError(f"{binary} is not a Linux or macOS executable for one processor")


def identify_linux(elf: ELFFile) -> tuple[Platform, str]:
    machine = elf["e_machine"]
    if machine not in ELF_MACHINES:
        raise PackagingError(f"there is no package for the processor {machine}")
    for library in needed_libraries(elf):
        if not SYSTEM_LIBRARY.fullmatch(library):
            raise PackagingError(f"the binary needs {library}, which not every Linux has")
    platform = ELF_MACHINES[machine]
    major, minor = needed_glibc(elf)
    return platform, f"manylinux_{major}_{minor}_{platform.wheel_cpu}"


def needed_libraries(elf: ELFFile) -> list[str]:
    section = elf.get_section_by_name(".dynamic")
    if not isinstance(section, DynamicSection):
        return []
    return [vars(tag)["needed"] for tag in section.iter_tags("DT_NEEDED")]


def needed_glibc(elf: ELFFile) -> tuple[int, int]:
    section = elf.get_section_by_name(".gnu.version_r")
    if not isinstance(section, GNUVerNeedSection):
        return OLDEST_GLIBC
    needed = OLDEST_GLIBC
    for _library, versions in section.iter_versions():
        for version in versions:
            numbers = re.match(r"GLIBC_(\d+)\.(\d+)", version.name)
            if numbers:
                needed = max(needed, (int(numbers[1]), int(numbers[2])))
            elif version.name.startswith("GLIBC_"):
                raise PackagingError(f"cannot tell which glibc has {version.name}")
    return needed


def identify_macos(binary: Path) -> tuple[Platform, str]:
    (image,) = MachO(str(binary), allow_unknown_load_commands=True).headers
    machine = image.header.cputype
    if machine not in MACH_O_MACHINES:
        raise PackagingError(f"there is no package for the processor {machine:#x}")
    platform = MACH_O_MACHINES[machine]
    for header, command, _data in image.commands:
        if header.cmd == mach_o.LC_BUILD_VERSION:
            return platform, macos_tag(command.minos, platform)
        if header.cmd == mach_o.LC_VERSION_MIN_MACOSX:
            return platform, macos_tag(command.version, platform)
    raise PackagingError(f"{binary} does not say which macOS it needs")


def macos_tag(packed_version: int, platform: Platform) -> str:
    major = packed_version >> 16
    minor = (packed_version >> 8) & 0xFF
    # From macOS 11 on, installers accept only whole versions. Rounding up keeps the tag true.
    if major >= 11 and minor > 0:
        major += 1
        minor = 0
    return f"macosx_{major}_{minor}_{platform.wheel_cpu}"
