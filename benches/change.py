"""What judging a change costs over the runner's own time, in a large tree and a smaller one."""

import itertools
import tempfile
from pathlib import Path
from statistics import median

from harness import commit_many_files, interleave, row, run, serve, spread

TEST = """import unittest
from calc import add


class Add(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
ROUNDS = 9
ROUNDS_WITH_THE_PROOF = 3


def measure(root: Path, files: int) -> None:
    code = root / "calc.py"
    code.write_text("def add(a, b):\n    return a + b\n")
    (root / "test_calc.py").write_text(TEST)
    (root / ".gitignore").write_text("__pycache__\n")
    (root / "testloop.toml").write_text("proof.seconds = 0\n")
    commit_many_files(root, files)
    data = sorted(root.glob("area0/*/*.txt"))[:100]
    edits = itertools.count()
    with serve(root) as server:

        def check(paths: list[Path]) -> None:
            for path in paths:
                path.write_text(f"{path.read_text()}EDIT = {next(edits)}\n")
            server.call("check_change", "green")

        def discard() -> None:
            server.call("test_cycle", "discarded", action="discard")

        server.call("run_tests", "green")
        git, bare, checked, started, _ = interleave(
            ROUNDS,
            lambda: run(["git", "status", "--porcelain"], root),
            lambda: run(["sh", "-c", "python -m unittest 2> /dev/null"], root),
            lambda: check([code]),
            lambda: server.call("test_cycle", "open", action="start"),
            discard,
        )
        [one] = interleave(ROUNDS, lambda: check(data[:1]))
        [hundred] = interleave(ROUNDS, lambda: check(data))
        (root / "testloop.toml").write_text("")
        author = ["-c", "user.name=bench", "-c", "user.email=bench@example.com"]
        run(["git", *author, "commit", "--quiet", "--all", "--message=Use the proof"], root)
        [proven] = interleave(ROUNDS_WITH_THE_PROOF, lambda: check([code]))
    calls = [("check_change, no proof", checked), ("With the proof", proven), ("start", started)]
    for name, times in calls:
        extra = median(times) - median(bare)
        beside = f"runner: {median(bare):.0f} ms; git status: {median(git):.0f} ms"
        outcome = f"{extra:+.0f} ms, {extra / median(git):.1f} times git status"
        row(f"{name}, {files:,} files", spread(times), beside, outcome)
    ratio = f"{median(hundred) / median(one):.2f} times"
    row(f"100 changed data files, of {files:,}", spread(hundred), f"One: {spread(one)}", ratio)
    state = sum(file.stat().st_size for file in (root / ".testloop").rglob("*") if file.is_file())
    row(f"State, {files:,} files", f"{state / 1e6:.1f} MB", "", "")


for count in (5000, 50_000):
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), count)
