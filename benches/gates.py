"""What planning costs beyond git's own time, at one size and at ten times that."""

import subprocess
import tempfile
from pathlib import Path
from statistics import median

from harness import interleave, row, run, serve, spread

DIFF = ["git", "diff", "-z", "--name-only", "--no-renames"]
QUERIES = [
    ["git", "rev-parse", "main"],
    ["git", "merge-base", "main", "HEAD"],
    [*DIFF, "main", "HEAD"],
    [*DIFF, "--cached"],
    DIFF,
    ["git", "ls-files", "-z", "--others", "--exclude-standard"],
    ["git", "ls-files", "-z", "-v"],
    ["git", "cat-file", "blob", "main:testloop.toml"],
]


def commit(root: Path) -> None:
    run(["git", "add", "-A"], root)
    run(
        [
            "git",
            "-c",
            "user.name=b",
            "-c",
            "user.email=b@example.com",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "step",
        ],
        root,
    )


def measure(root: Path, files: int, surfaces: int) -> None:
    config = [
        f"[checks.c{n}]\nlayer = 'smoke'\ncommand = ['true']\ncost = {n * 7 % 10 + 1}\n"
        f"[surfaces.s{n}]\npaths = ['src/m{n}/**/*.rs', 'tests/m{n}/**']\n"
        f"any_of = ['c{n}', 'c{n // 5 * 5}', 'c{(n + 1) % surfaces}']\n"
        for n in range(surfaces)
    ]
    (root / "testloop.toml").write_text("".join(config))
    subprocess.run(["git", "init", "-qb", "main"], cwd=root, check=True)
    commit(root)
    run(["git", "checkout", "-qb", "work"], root)
    for number in range(files):
        file = root / f"src/m{number % surfaces}/f{number}.rs"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    commit(root)
    with serve(root) as server:
        ours, git = interleave(
            10,
            lambda: server.call(
                "run_gates", f"{files} changed", stage="premerge", base="main", plan_only=True
            ),
            lambda: [subprocess.check_output(query, cwd=root) for query in QUERIES],
        )
    outcome = f"{median(ours) - median(git):+.0f} ms"
    row(
        f"Plan, {files:,} files and {surfaces:,} surfaces",
        spread(ours),
        f"git: {spread(git)}",
        outcome,
    )


for scale in (1, 10):
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), 10_000 * scale, 500 * scale)
