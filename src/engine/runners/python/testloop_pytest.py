"""Reports a pytest run to testloop, one JSON object a line.

Loaded with -p from testloop's state folder, so nothing is installed in the project.
Works on Python 3.8 and pytest 7, and later. PYTEST_DONT_REWRITE saves time at each start.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Generator

import pytest
from testloop_common import (
    CONTROL,
    EVENTS,
    PASSED_OVER,
    end,
    getpid,
    holds_keyword,
    is_passed_over,
    is_under,
    place_in_order,
    printable,
    some_of,
)
from testloop_pytest_results import FailureHooks, Ids, TestReporter, red
from testloop_pytest_trace import TraceHooks

IS_PARTIAL = bool(CONTROL["narrow"] or CONTROL["keyword"] or PASSED_OVER)
# From addopts, these would stop early or quietly run a part of the suite.
OPTIONS_SWITCHED_OFF = [
    "lf",
    "looponfail",
    "stepwise",
    "stepwise_reset",
    "stepwise_skip",
    "usepdb",
]
# What makes each snapshot plug-in write.
SNAPSHOT_OPTIONS = [
    "--snapshot-update",  # syrupy, pytest-snapshot, snapshottest
    "--inline-snapshot=create,fix",
    "--regen-all",  # pytest-regressions
    "--insta=update",
    "--update-goldens",
    "--regtest-reset",
]


class Selector:
    """Narrows and orders the collected tests. An unknown id on the command line would stop all."""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self.cases = set(CONTROL["ids"])
        self.paths = [ids.file(path) for path in CONTROL["paths"]]
        self.files = {ids.file(case) for case in self.cases}.union(self.paths)
        self.passed_over = {ids.file(file) for file in PASSED_OVER if "::" not in file}

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        path = str(collection_path)
        if collection_path.name == "__init__.py":
            return None
        if not CONTROL["narrow"]:
            return path in self.passed_over or None
        needed = any(is_under(file, path) or is_under(path, file) for file in self.files)
        return None if needed else True

    def wants(self, item: pytest.Item) -> bool:
        case = printable(self.ids.of(item.nodeid))
        is_named = case in self.cases or any(is_under(str(item.path), path) for path in self.paths)
        return (
            (is_named or not CONTROL["narrow"]) and holds_keyword(case) and not is_passed_over(case)
        )

    # A wrapper, so that it has the last word over plug-ins that shuffle.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        collected = {str(item.path) for item in items}
        yield
        self.explain_silence(collected, {str(item.path) for item in items})
        if IS_PARTIAL:
            items[:] = [item for item in items if self.wants(item)]
        if CONTROL["order"] or CONTROL["first"]:
            items.sort(key=lambda item: place_in_order(self.ids.of(item.nodeid)))

    def explain_silence(self, collected: set[str], kept: set[str]) -> None:
        for given, path in zip(CONTROL["paths"], self.paths):
            had_tests = any(is_under(file, path) for file in collected - kept)
            if had_tests and not any(is_under(file, path) for file in kept):
                reason = "the project's pytest options deselect all of its tests"
                EVENTS.send("silent", path=given, reason=reason)


class SessionReporter:
    """Writes what collection finds, and the end. Under xdist, only the controller has one."""

    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self.load_only = set(CONTROL["load_only"])
        self.pid = getpid()
        self.reported: set[str] = set()
        self.with_load_tests: list[str] = []

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            EVENTS.send("loading", id=self.ids.of(collector.nodeid))

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector: pytest.Collector, name: str) -> None:
        if name == "load_tests" and isinstance(collector, pytest.Module):
            self.with_load_tests.append(self.ids.of(collector.nodeid))

    def pytest_collectreport(self, report: Any) -> None:
        case = self.ids.of(report.nodeid)
        if case in self.reported:
            return
        if report.failed:
            result = red(report, "error", "load", self.ids.location(report.nodeid, None))
        elif report.skipped or case in self.load_only:
            result = {"outcome": "skip" if report.skipped else "pass"}
        else:
            return
        self.reported.add(case)
        EVENTS.send("result", id=case, **result)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self.with_load_tests:
            text = f"pytest does not call `load_tests` in {some_of(self.with_load_tests)}."
            EVENTS.send("note", text=text)
        self.plan([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.plan(ids)

    def plan(self, nodeids: list[str]) -> None:
        if CONTROL["list"]:
            for nodeid in nodeids:
                EVENTS.send("listed", id=self.ids.of(nodeid))
        EVENTS.send("plan", cases=len(set(nodeids)))

    def pytest_sessionfinish(self) -> None:
        # A forked child of a test may run on into pytest's own code.
        if getpid() == self.pid:
            end()


# A wrapper, since a conftest.py may load the plug-in that has the option.
@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests(parser: Any, args: list[str]) -> Generator[None, Any, None]:
    has_loaded = (yield).excinfo is None
    if not (has_loaded and CONTROL["update_snapshots"]):
        return
    unknown = parser.parse_known_and_unknown_args(SNAPSHOT_OPTIONS)[1]
    known = [option for option in SNAPSHOT_OPTIONS if option not in unknown]
    if not known:
        EVENTS.send(
            "problem",
            code="no-snapshots",
            message="pytest has loaded no snapshot plug-in that testloop knows",
            remedy="Update them with the project's own command, then run without "
            "`update_snapshots`.",
        )
        os._exit(pytest.ExitCode.USAGE_ERROR)
    args.extend(known)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    """Keeps these modules from counting against the project's coverage."""
    controller = getattr(session.config.pluginmanager.getplugin("_cov"), "cov_controller", None)
    for name in ["cov", "combining_cov"]:
        measurement = getattr(controller, name, None)
        if measurement:
            omitted = measurement.get_option("report:omit") or []
            own = os.path.join(os.path.dirname(__file__), "*")
            measurement.set_option("report:omit", [*omitted, own])


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    for option in OPTIONS_SWITCHED_OFF:
        if getattr(config.option, option, None):
            setattr(config.option, option, False)
    config.option.maxfail = int(CONTROL["fail_fast"])
    coverage = config.pluginmanager.getplugin("_cov")
    if coverage and IS_PARTIAL:
        # A part of the suite cannot be held to the coverage of the whole.
        coverage.options.cov_fail_under = 0
    if CONTROL["serial"] and getattr(config.option, "numprocesses", None):
        config.option.numprocesses = 0
        config.option.dist = "no"
        config.option.tx = []
    ids = Ids(config)
    config.pluginmanager.register(FailureHooks(CONTROL["root"]))
    config.pluginmanager.register(Selector(ids))
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(SessionReporter(ids))
    config.pluginmanager.register(TestReporter(config, ids))
    if CONTROL["trace"]:
        config.pluginmanager.register(TraceHooks(ids))
