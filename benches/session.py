"""What a log call costs as a session grows, and what the read-only check costs on a large tree."""

import tempfile
from pathlib import Path
from statistics import median

from harness import Server, commit_many_files, interleave, row, run, serve, spread


def log(server: Server, session: str) -> None:
    server.call(
        "testing_session", "active", action="log", session=session, type="finding", summary="seen"
    )


def long_log(root: Path) -> None:
    with serve(root) as server:
        for session, events in [("short", 8), ("long", 49_998)]:
            server.call("testing_session", "active", action="start", session=session)
            for _ in range(events):
                log(server, session)
        long, short = interleave(30, lambda: log(server, "long"), lambda: log(server, "short"))
    ratio = f"{median(long) / median(short):.2f} times"
    row("Log call at 50,000 events", spread(long), f"from 10 events: {spread(short)}", ratio)


def large_tree(root: Path) -> None:
    commit_many_files(root, 50_000)
    with serve(root) as server:
        server.call("testing_session", "held", action="start", session="first")
        start, status, git = interleave(
            10,
            lambda: server.call("testing_session", "held", action="start"),
            lambda: server.call("testing_session", "held", action="status", session="first"),
            lambda: run(["git", "status", "--porcelain"], root),
        )
    for action, times in [("start", start), ("status", status)]:
        ratio = f"{median(times) / median(git):.2f} times"
        row(f"Session {action}, 50,000 files", spread(times), f"git status: {spread(git)}", ratio)


for benchmark in [long_log, large_tree]:
    with tempfile.TemporaryDirectory() as scratch:
        benchmark(Path(scratch))
