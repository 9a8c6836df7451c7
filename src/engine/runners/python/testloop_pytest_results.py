"""Makes one result of all that pytest reports about a test.

A test has a report for each phase and each subtest, and a plug-in may try it several times. Each
attempt starts with the set-up hook. Some plug-ins log only the last attempt, so an earlier one is
also judged by the reports that were made for it and never logged. The first red attempt is the
test's result, and the others are its retries. This runs where the test runs, under xdist too,
since only there is it known when the last attempt is over.
"""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any, Generator

import pytest
from testloop_common import CONTROL, EVENTS, OUTPUT_CHARS, VALUE_CHARS, both_ends, getpid, shown
from testloop_failures import Describer, name_subtests, remark

OUTCOME_RANK = [None, "pass", "skip", "error", "fail"]
RED = ("error", "fail")
# The phase of xdist's report on a worker that crashed.
CRASH_PHASE = "???"


class Ids:
    """Node ids with the path taken from the suite's folder: pytest's own root may vary."""

    def __init__(self, config: pytest.Config) -> None:
        self.rootdir = str(config.rootpath)
        self.folder = str(config.invocation_params.dir)

    def of(self, nodeid: str) -> str:
        if self.rootdir != self.folder:
            path, separator, rest = nodeid.partition("::")
            path = os.path.relpath(os.path.join(self.rootdir, path), self.folder)
            nodeid = path + separator + rest
        return nodeid or "."

    def file(self, case: str) -> str:
        return os.path.normpath(os.path.join(self.folder, case.partition("::")[0]))

    def location(self, nodeid: str, line: int | None) -> dict[str, Any]:
        file = os.path.relpath(self.file(self.of(nodeid)), CONTROL["root"])
        return {"file": file, "line": (line or 0) + 1}


class FailureHooks(Describer):
    """Puts the facts of a failure on its report."""

    def pytest_runtest_setup(self) -> None:
        self.comparison = None

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> None:
        self.comparison = (op, shown(left), shown(right))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if report.failed and call.excinfo is not None:
            kind = "exception" if call.when == "call" else "fixture"
            # A test may have broken what describing needs. The outcome is reported regardless.
            with suppress(Exception):
                report.testloop_failure = self.describe(call.excinfo.value, kind)

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if report.when == "collect" and call.excinfo is not None:
            error = call.excinfo.value
            if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
                error = error.__cause__ or error
            with suppress(Exception):
                report.testloop_failure = self.describe(error, "load")


def red(report: Any, outcome: str, kind: str, location: dict[str, Any]) -> dict[str, Any]:
    trace = report.longreprtext
    failure = getattr(report, "testloop_failure", None)
    last_line = trace.strip().rpartition("\n")[2][:VALUE_CHARS]
    failure = dict(failure or {"kind": kind, "message": last_line})
    failure.setdefault("location", location)
    output = [both_ends(trace, OUTPUT_CHARS // 2)]
    for title, text in report.sections:
        output.append(f"--- {title}\n{both_ends(text, OUTPUT_CHARS // 2)}")
    text = both_ends("\n".join(output), OUTPUT_CHARS)
    if "crashed while running" in trace:
        outcome = "error"
        failure["kind"] = "crash"
    return {"outcome": outcome, "failure": failure, "output": text}


class Attempt:
    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self.result: dict[str, Any] = {"outcome": None, "seconds": 0.0}
        self.failed_subtests: list[str] = []
        self.made: list[Any] = []

    def is_red(self) -> bool:
        return self.result["outcome"] in RED

    def add(self, report: Any) -> None:
        is_subtest = hasattr(report, "context")
        if report.outcome not in ("passed", "skipped"):
            # This includes a plug-in's "rerun" and "retried".
            outcome = "fail" if report.when == "call" else "error"
            if is_subtest:
                self.failed_subtests.append(report.head_line[len(report.location[2]) :].strip())
        elif is_subtest or (report.passed and report.when != "call"):
            return
        else:
            outcome = "pass" if report.passed else "skip"
        if OUTCOME_RANK.index(outcome) > OUTCOME_RANK.index(self.result["outcome"]):
            self.result["outcome"] = outcome
            if outcome in RED:
                location = self.ids.location(report.nodeid, report.location[1])
                self.result.update(red(report, outcome, "exception", location))

    def add_hidden_reports(self) -> None:
        if not self.is_red():
            for report in self.made:
                self.add(report)


def result_of(attempts: list[Attempt]) -> dict[str, Any]:
    first_red = next((attempt for attempt in attempts if attempt.is_red()), None)
    if first_red is None:
        return attempts[-1].result
    result = first_red.result
    others = (attempt.result["outcome"] for attempt in attempts if attempt is not first_red)
    result["retries"] = [outcome for outcome in others if outcome not in (None, "skip")]
    name_subtests(result["failure"], first_red.failed_subtests)
    if attempts[-1].result["outcome"] == "pass":
        remark(result["failure"], "a plug-in's retry then passed")
    return result


class TestReporter:
    """Writes each test's start and result."""

    def __init__(self, config: pytest.Config, ids: Ids) -> None:
        self.config = config
        self.ids = ids
        self.pid = getpid()
        self.attempts: dict[str, list[Attempt]] = {}
        self.in_protocol: set[str] = set()

    def send(self, event: str, **fields: Any) -> None:
        # A forked child of a test may run on into pytest's own code.
        if getpid() == self.pid:
            EVENTS.send(event, **fields)

    def has_workers(self) -> bool:
        return self.config.pluginmanager.has_plugin("dsession")

    def latest_attempt(self, nodeid: str) -> Attempt:
        if nodeid not in self.attempts:
            self.attempts[nodeid] = [Attempt(self.ids)]
        return self.attempts[nodeid][-1]

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        self.in_protocol.add(item.nodeid)
        was_interrupted = (yield).excinfo is not None
        self.in_protocol.discard(item.nodeid)
        is_red = any(attempt.is_red() for attempt in self.attempts.get(item.nodeid, []))
        if is_red or not was_interrupted:
            self.finish(item.nodeid)
        if is_red and CONTROL["fail_fast"] and not item.session.shouldfail:
            item.session.shouldfail = "stopping after a test that failed an attempt"

    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int | None, str]) -> None:
        if not self.has_workers():
            self.send(
                "start", id=self.ids.of(nodeid), location=self.ids.location(nodeid, location[1])
            )

    # A wrapper, since a set-up hook that raises keeps the later ones from running.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, None, None]:
        attempts = self.attempts.setdefault(item.nodeid, [])
        if attempts:
            attempts[-1].add_hidden_reports()
        attempts.append(Attempt(self.ids))
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self.latest_attempt(item.nodeid).made.append(report)

    def pytest_exception_interact(self, report: Any) -> None:
        # pytest-retry builds the reports of its later attempts without the hook above.
        if report.nodeid in self.attempts:
            self.latest_attempt(report.nodeid).made.append(report)

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.has_workers() and report.when != CRASH_PHASE:
            return
        attempt = self.latest_attempt(report.nodeid)
        attempt.add(report)
        if not hasattr(report, "context"):
            attempt.result["seconds"] += getattr(report, "duration", 0.0)
        if report.when == CRASH_PHASE:
            self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        # A plug-in with a loop of its own may run tests without the protocol hook.
        if nodeid not in self.in_protocol:
            self.finish(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        for nodeid, attempts in list(self.attempts.items()):
            if any(attempt.is_red() for attempt in attempts):
                self.finish(nodeid)

    def finish(self, nodeid: str) -> None:
        attempts = self.attempts.pop(nodeid, None)
        result = attempts and result_of(attempts)
        # With no outcome its body never ran, as under --setup-only. It then stays unfinished.
        if result and result["outcome"]:
            self.send("result", id=self.ids.of(nodeid), test=True, **result)
