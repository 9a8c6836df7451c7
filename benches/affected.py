"""Times `affected`, recording and reuse on a real project, beside its bare runner and a peer.

Arguments: a clone of the project with its packages installed, and a glob of its source files. The
clone is edited and checked out anew. A Python project needs pytest and pytest-testmon in `.venv`.
Any other is taken to use vitest.
"""

from __future__ import annotations

import random
import shutil
import statistics
import sys
import time
from functools import partial
from typing import Any

from harness import Server, interleave, milliseconds, row, serve, spread
from real_project import RealProject

EDITS = 11
COMMITS = 10
# Bytecode is cached only for files that have been at rest for this long.
SETTLING_SECONDS = 1.1

project = RealProject(*sys.argv[1:])


def affected(server: Server, expected: str = "", **more: Any) -> Any:
    return server.fields("run_tests", expected, affected=True, **more)


def bring_up_to_date(server: Server) -> None:
    time.sleep(SETTLING_SECONDS)
    affected(server)
    project.run_peer([])


def measure_recording(server: Server) -> float:
    def record_anew() -> None:
        shutil.rmtree(project.root / ".testloop/state/records", ignore_errors=True)
        server.call("run_tests", "green", wait_seconds=600)

    ours, bare = interleave(3, record_anew, project.run_bare)
    ratio = statistics.median(ours) / statistics.median(bare)
    row("A first recording", spread(ours), f"Bare: {spread(bare)}", f"{ratio:.2f} times")
    return statistics.median(bare)


def measure_reuse(server: Server) -> None:
    with project.edited(project.functions()[0], raises=False):
        time.sleep(SETTLING_SECONDS)
        server.fields("run_tests", "green")
        check = partial(server.call, "check_change", "reused: ")
        first = milliseconds(check)
        checks, selections = interleave(5, check, partial(affected, server, "reused"))
    checked = f"check: {first:.0f} ms, then {spread(checks)}"
    row("On files already run", checked, f"affected: {spread(selections)}", "")


def measure_a_cycle(server: Server, bare: float) -> None:
    """After a green run: `start`, an edit and `finish`, of which only the last need run."""
    server.fields("run_tests", "green")
    cycle = partial(server.fields, "test_cycle")
    start = milliseconds(partial(cycle, "reused: ", action="start", kind="refactor"))
    with project.edited(project.functions()[0], raises=False):
        finish = milliseconds(partial(cycle, "green", action="finish"))
    ratio = f"{(start + finish) / bare:.2f} times"
    row("A cycle", f"start: {start:.0f} ms", f"finish: {finish:.0f} ms", ratio)


def measure_edits(server: Server, bare: float) -> None:
    """Each edit is in a function chosen at random: once harmless, and once making it raise."""
    ours, peers, first_failures = [], [], []
    for function in random.Random(1).sample(project.functions(), EDITS):
        bring_up_to_date(server)
        with project.edited(function, raises=False):
            ours.append(milliseconds(partial(affected, server)))
            peers.append(milliseconds(partial(project.run_peer, [function.file])))
            with project.edited(function, raises=True):
                start = time.perf_counter()
                run = affected(server, fail_fast=True)
                if run["verdict"] == "red":
                    first_failures.append((time.perf_counter() - start) * 1000)
                server.call("cancel_run", "", run_id=run["run_id"])
    own, peer = (statistics.median(times) / bare for times in (ours, peers))
    row(
        "One function edited", spread(ours), f"Peer: {spread(peers)}", f"{own:.2f}; peer {peer:.2f}"
    )
    row("Its first failure", spread(first_failures), "", f"{len(first_failures)} of {EDITS} fail")


def measure_commits(server: Server) -> None:
    commits = project.source_commits(COMMITS + 1)
    project.git("checkout", "--quiet", commits[0])
    bring_up_to_date(server)
    ours, peers = [], []
    for earlier, commit in zip(commits, commits[1:], strict=False):
        project.git("checkout", "--quiet", commit)
        changed = project.git("diff", "--name-only", earlier, commit).split()
        time.sleep(SETTLING_SECONDS)
        start = time.perf_counter()
        run = affected(server)
        own = (time.perf_counter() - start) * 1000
        peer = milliseconds(partial(project.run_peer, changed))
        bare = milliseconds(project.run_bare)
        ours.append(own / bare)
        peers.append(peer / bare)
        print(
            f"{commit:.8} {own / bare:.2f} {peer / bare:.2f}",
            run["counts"],
            run["notes"],
            file=sys.stderr,
        )
    mean, of_peer = statistics.mean(ours), statistics.mean(peers)
    row(f"{COMMITS} commits, mean", f"{mean:.2f} times", f"Peer: {of_peer:.2f} times", "")


with project.restored(), serve(project.root) as testloop:
    bare_milliseconds = measure_recording(testloop)
    measure_reuse(testloop)
    measure_a_cycle(testloop, bare_milliseconds)
    measure_edits(testloop, bare_milliseconds)
    measure_commits(testloop)
