"""Packs the testloop binary as a Python wheel and as npm tarballs.

Each package is laid out in a temporary folder, and `wheel pack` or `npm pack` makes the archive.
npm gets two: one holds the binary of one platform, and one holds the launcher, which depends on
all the platforms. npm installs only the one that fits. Run this through scripts/package.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from platforms import PLATFORMS, PackagingError, Platform, identify

PACKAGING = Path(__file__).resolve().parent
REPOSITORY = PACKAGING.parent
LICENSES = ["LICENSE-APACHE", "LICENSE-MIT"]
# On PyPI, `testloop` belongs to another project.
NAME = "testloop-mcp"


@dataclass(frozen=True)
class Crate:
    """What the packages take from Cargo.toml."""

    version: str
    description: str
    license: str
    repository: str
    keywords: list[str]
    build_folder: Path


def output_of(command: list[str], folder: Path = REPOSITORY) -> str:
    return subprocess.check_output(command, cwd=folder, text=True)


def read_crate() -> Crate:
    metadata = json.loads(output_of(["cargo", "metadata", "--no-deps", "--format-version=1"]))
    (package,) = metadata["packages"]
    version = package["version"]
    if not re.fullmatch(r"\d+\.\d+\.\d+", version):
        raise PackagingError(f"PyPI and npm spell {version} differently: use MAJOR.MINOR.PATCH")
    return Crate(
        version=version,
        description=package["description"],
        license=package["license"],
        repository=package["repository"],
        keywords=package["keywords"],
        build_folder=Path(metadata["target_directory"]),
    )


def build(crate: Crate, target: str | None) -> Path:
    command = ["cargo", "build", "--locked", "--profile", "dist"]
    folder = crate.build_folder
    if target:
        command += ["--target", target]
        folder /= target
    subprocess.run(command, cwd=REPOSITORY, check=True)
    return folder / "dist/testloop"


def copy_executable(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, destination)
    destination.chmod(0o755)


def copy_licenses(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in LICENSES:
        shutil.copyfile(REPOSITORY / name, folder / name)


def wheel_metadata(crate: Crate) -> str:
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {NAME}",
        f"Version: {crate.version}",
        f"Summary: {crate.description}",
        f"Keywords: {','.join(crate.keywords)}",
        f"Project-URL: Repository, {crate.repository}",
        f"License-Expression: {crate.license}",
        *(f"License-File: {name}" for name in LICENSES),
        "Description-Content-Type: text/markdown",
    ]
    # The MCP registry looks in the description for the README's `mcp-name` line.
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    return "\n".join([*fields, "", readme])


def pack_wheel(crate: Crate, binary: Path, platform_tag: str, folder: Path, out: Path) -> Path:
    stem = f"{NAME.replace('-', '_')}-{crate.version}"
    tag = f"py3-none-{platform_tag}"

    # Installers put these on the PATH as they are, so no Python starts.
    scripts = folder / f"{stem}.data/scripts"
    copy_executable(binary, scripts / "testloop")
    copy_executable(PACKAGING / NAME, scripts / NAME)

    information = folder / f"{stem}.dist-info"
    copy_licenses(information / "licenses")
    (information / "METADATA").write_text(wheel_metadata(crate), encoding="utf-8")
    (information / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: testloop\nRoot-Is-Purelib: false\nTag: {tag}\n"
    )
    output_of([sys.executable, "-m", "wheel", "pack", str(folder), "--dest-dir", str(out)])
    return out / f"{stem}-{tag}.whl"


def npm_name(platform: Platform) -> str:
    return f"{NAME}-{platform.npm_os}-{platform.npm_cpu}"


def npm_pack(crate: Crate, fields: dict[str, object], folder: Path, out: Path) -> Path:
    manifest = {
        **fields,
        "version": crate.version,
        "license": crate.license,
        "repository": {"type": "git", "url": f"git+{crate.repository}.git"},
    }
    (folder / "package.json").write_text(json.dumps(manifest, indent=2) + "\n")
    copy_licenses(folder)
    # npm would keep a copy of each tarball in the user's cache.
    cache = f"--cache={folder}-cache"
    options = ["--offline", "--loglevel=error", cache, f"--pack-destination={out}"]
    file_name = output_of(["npm", "pack", *options], folder)
    return out / file_name.strip()


def pack_npm_binary(
    crate: Crate, binary: Path, platform: Platform, folder: Path, out: Path
) -> Path:
    copy_executable(binary, folder / "bin/testloop")
    fields: dict[str, object] = {
        "name": npm_name(platform),
        "description": f"The {platform.target} binary of {NAME}",
        "os": [platform.npm_os],
        "cpu": [platform.npm_cpu],
        # Yarn would leave the binary in a zip file, from which it cannot run.
        "preferUnplugged": True,
    }
    if platform.npm_os == "linux":
        fields["libc"] = ["glibc"]
    return npm_pack(crate, fields, folder, out)


def pack_npm_launcher(crate: Crate, folder: Path, out: Path) -> Path:
    copy_executable(PACKAGING / "npm/launcher.cjs", folder / "launcher.cjs")
    shutil.copyfile(REPOSITORY / "README.md", folder / "README.md")
    server = json.loads((REPOSITORY / "server.json").read_text(encoding="utf-8"))
    fields: dict[str, object] = {
        "name": NAME,
        "description": crate.description,
        "keywords": crate.keywords,
        "mcpName": server["name"],
        "bin": {"testloop": "launcher.cjs", NAME: "launcher.cjs"},
        "engines": {"node": ">=18"},
        "optionalDependencies": {npm_name(platform): crate.version for platform in PLATFORMS},
    }
    return npm_pack(crate, fields, folder, out)


def pack(binary: Path | None, target: str | None, out: Path) -> list[Path]:
    # Before the build, which takes minutes.
    if not shutil.which("npm"):
        raise PackagingError("npm is not on the PATH")
    crate = read_crate()
    binary = binary or build(crate, target)
    platform, platform_tag = identify(binary)
    if target and target != platform.target:
        raise PackagingError(f"{binary} is for {platform.target}, not for {target}")

    out.mkdir(parents=True, exist_ok=True)
    # Side by side, since compressing takes most of the time.
    with tempfile.TemporaryDirectory() as temporary, ThreadPoolExecutor() as pool:
        staging = Path(temporary)
        jobs = [
            pool.submit(pack_wheel, crate, binary, platform_tag, staging / "wheel", out),
            pool.submit(pack_npm_launcher, crate, staging / "launcher", out),
            pool.submit(pack_npm_binary, crate, binary, platform, staging / "binary", out),
        ]
        return [job.result() for job in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/package", description="Pack testloop as a Python wheel and npm tarballs."
    )
    parser.add_argument(
        "--binary", type=Path, metavar="PATH", help="pack this binary, and build nothing"
    )
    parser.add_argument(
        "--target",
        choices=[platform.target for platform in PLATFORMS],
        metavar="TRIPLE",
        help="what to build for, or what --binary must be for: %(choices)s",
    )
    parser.add_argument(
        "--out",
        type=Path,
        default=REPOSITORY / "target/dist",
        metavar="DIR",
        help="where the packages go (default: target/dist)",
    )
    arguments = parser.parse_args()
    try:
        packages = pack(arguments.binary, arguments.target, arguments.out.resolve())
    except (PackagingError, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"scripts/package: {error}")
    for package in packages:
        print(package)


if __name__ == "__main__":
    main()
