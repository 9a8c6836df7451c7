"""A long history, a large run and a large tree, each beside a small one or a peer."""

import tempfile
from pathlib import Path
from statistics import median

from harness import Server, commit_many_files, interleave, milliseconds, row, run, serve, spread


def project(root: Path, cases: int) -> Server:
    """A suite whose report has that many cases. The last is red."""
    root.mkdir(exist_ok=True)
    passing = "".join(f'<testcase classname="m{n % 50}" name="t{n}"/>' for n in range(cases - 1))
    red = '<testcase name="red"><failure message="wrong"/></testcase>'
    (root / "report.xml").write_text(f"<testsuite>{passing}{red}</testsuite>")
    command = """["sh", "-c", 'cp report.xml "$TESTLOOP_REPORT"']"""
    (root / "testloop.toml").write_text(f'[suites.a]\nrunner = "command"\ncommand = {command}')
    return serve(root)


def long_history(root: Path) -> None:
    with project(root / "short", 1000) as short, project(root / "long", 1000) as long:
        for server, runs in [(short, 10), (long, 1000)]:
            for _ in range(runs):
                server.call("run_tests", "1 failed, 999 passed")

        def compare(tool: str, expected: str) -> None:
            ours, small = interleave(
                50, lambda: long.call(tool, expected), lambda: short.call(tool, expected)
            )
            ratio = f"{median(ours) / median(small):.2f} times"
            row(f"{tool}, 1,000,000 trials", spread(ours), f"at 10,000: {spread(small)}", ratio)

        compare("classify_result", "real_defect")
        compare("project_status", "999 passed")


def large_run(root: Path) -> None:
    peaks = []
    for cases in (100_000, 1000):
        with project(root / str(cases), cases) as server:
            # The second run is also compared with the first.
            for _ in range(2):
                took = milliseconds(lambda: server.call("run_tests", "999 passed"))
            peaks.append((server.mebibytes("VmHWM"), took))
    (large, took), (small, _) = peaks
    outcome = f"{took / 1000:.1f} s with two reruns"
    row("Peak memory, 100,000 cases", f"{large:.0f} MiB", f"1,000 cases: {small:.0f} MiB", outcome)


def large_tree(root: Path) -> None:
    with project(root, 2) as server:
        commit_many_files(root, 100_000)
        server.call("run_tests", "1 passed")
        ours, git = interleave(
            10,
            lambda: server.call("project_status", "classify_result"),
            lambda: run(["git", "status", "--porcelain"], root),
        )
    ratio = f"{median(ours) / median(git):.2f} times"
    row("Tree hash, 100,000 files", spread(ours), f"git status: {spread(git)}", ratio)


for benchmark in [long_history, large_run, large_tree]:
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch))
