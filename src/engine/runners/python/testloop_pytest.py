"""Reports a pytest run to testloop, one JSON object a line.

Loaded with -p from testloop's state folder, so nothing is installed in the project.
Works on Python 3.8 and pytest 7, and later. PYTEST_DONT_REWRITE saves time at each start.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Generator

import pytest
from testloop_common import (
    CONTROL,
    EVENTS,
    OUTPUT_CHARS,
    VALUE_CHARS,
    Describer,
    Events,
    both_ends,
    end,
    getpid,
    is_under,
    printable,
    shown,
)

OUTCOME_RANK = ["pass", "skip", "error", "fail"]


class FailureHooks(Describer):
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


class Selector:
    """Narrows and orders the collected tests. An unknown id on the command line would stop all."""

    def __init__(self, control: dict[str, Any], ids: Ids) -> None:
        self.ids = ids
        self.cases = set(control["ids"])
        self.paths = [ids.file(path) for path in control["paths"]]
        self.files = {ids.file(case) for case in self.cases}.union(self.paths)
        self.order = {case: place for place, case in enumerate(control["order"])}
        self.narrow = control["narrow"]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        path = str(collection_path)
        if not self.narrow or collection_path.name == "__init__.py":
            return None
        needed = any(is_under(file, path) or is_under(path, file) for file in self.files)
        return None if needed else True

    def wants(self, item: pytest.Item) -> bool:
        in_paths = any(is_under(str(item.path), path) for path in self.paths)
        return in_paths or printable(self.ids.of(item.nodeid)) in self.cases

    # A wrapper, so that it has the last word over plug-ins that shuffle.
    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        yield
        if self.narrow:
            items[:] = [item for item in items if self.wants(item)]
        if self.order:
            items.sort(key=lambda item: self.order.get(self.ids.of(item.nodeid), len(self.order)))


class Reporter:
    """Writes the plan, each test's start and result, and the end."""

    def __init__(self, control: dict[str, Any], ids: Ids, events: Events) -> None:
        self.ids = ids
        self.events = events
        self.root = control["root"]
        self.listing = control["list"]
        self.load_only = set(control["load_only"])
        self.pid = getpid()
        self.results: dict[str, dict[str, Any]] = {}
        self.reported: set[str] = set()

    def send(self, event: str, **fields: Any) -> None:
        # A forked child of a test may run on into pytest's own code.
        if getpid() == self.pid:
            self.events.send(event, **fields)

    def location(self, nodeid: str, line: int | None) -> dict[str, Any]:
        file = os.path.relpath(self.ids.file(self.ids.of(nodeid)), self.root)
        return {"file": file, "line": (line or 0) + 1}

    def red(self, report: Any, outcome: str, kind: str, line: int | None) -> dict[str, Any]:
        trace = report.longreprtext
        failure = getattr(report, "testloop_failure", None)
        last_line = trace.strip().rpartition("\n")[2][:VALUE_CHARS]
        failure = dict(failure or {"kind": kind, "message": last_line})
        failure.setdefault("location", self.location(report.nodeid, line))
        output = [both_ends(trace, OUTPUT_CHARS // 2)]
        for title, text in report.sections:
            output.append(f"--- {title}\n{both_ends(text, OUTPUT_CHARS // 2)}")
        text = both_ends("\n".join(output), OUTPUT_CHARS)
        if "crashed while running" in trace:
            outcome = "error"
            failure["kind"] = "crash"
        return {"outcome": outcome, "failure": failure, "output": text}

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.File):
            self.send("loading", id=self.ids.of(collector.nodeid))

    def pytest_collectreport(self, report: Any) -> None:
        case = self.ids.of(report.nodeid)
        if case in self.reported:
            return
        if report.failed:
            result = self.red(report, "error", "load", None)
        elif report.skipped or case in self.load_only:
            result = {"outcome": "skip" if report.skipped else "pass"}
        else:
            return
        self.reported.add(case)
        self.send("result", id=case, **result)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.plan([item.nodeid for item in session.items])

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.plan(ids)

    def plan(self, nodeids: list[str]) -> None:
        if self.listing:
            for nodeid in nodeids:
                self.send("listed", id=self.ids.of(nodeid))
        self.send("plan", cases=len(set(nodeids)))

    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int | None, str]) -> None:
        self.send("start", id=self.ids.of(nodeid), location=self.location(nodeid, location[1]))

    def pytest_runtest_logreport(self, report: Any) -> None:
        result = self.results.setdefault(report.nodeid, {"outcome": None, "seconds": 0.0})
        is_subtest = hasattr(report, "context")
        if not is_subtest:
            result["seconds"] += getattr(report, "duration", 0.0)
        if report.outcome not in ("passed", "skipped"):
            # This includes a plug-in's "rerun": its later pass must not replace the red.
            outcome = "fail" if report.when == "call" else "error"
        elif is_subtest or (report.passed and report.when != "call"):
            return
        else:
            outcome = "pass" if report.passed else "skip"
        earlier = result["outcome"]
        if outcome == "pass" and getattr(report, "rerun", False) and "failure" in result:
            first_line, _, rest = result["failure"]["message"].partition("\n")
            result["failure"]["message"] = f"{first_line} (a plug-in's retry then passed)\n{rest}"
        if earlier is None or OUTCOME_RANK.index(outcome) > OUTCOME_RANK.index(earlier):
            result["outcome"] = outcome
            if outcome in ("fail", "error"):
                result.update(self.red(report, outcome, "exception", report.location[1]))
        # xdist reports a worker's crash, and never the end of its test.
        if report.when == "???":
            self.pytest_runtest_logfinish(report.nodeid)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        result = self.results.pop(nodeid, None)
        # With no outcome its body never ran, as under --setup-only. It then stays unfinished.
        if result and result["outcome"]:
            self.send("result", id=self.ids.of(nodeid), test=True, **result)

    def pytest_sessionfinish(self) -> None:
        for nodeid, result in list(self.results.items()):
            if result["outcome"] in ("fail", "error"):
                self.pytest_runtest_logfinish(nodeid)
        if getpid() == self.pid:
            end()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    # From addopts, these would stop early or quietly run a part of the suite.
    for option in ("maxfail", "lf", "stepwise", "stepwise_skip", "usepdb", "looponfail"):
        if getattr(config.option, option, None):
            setattr(config.option, option, False)
    coverage = config.pluginmanager.getplugin("_cov")
    if coverage and CONTROL["narrow"]:
        # A part of the suite cannot be held to the coverage of the whole.
        coverage.options.cov_fail_under = 0
    if CONTROL["serial"] and getattr(config.option, "numprocesses", None):
        config.option.numprocesses = 0
        config.option.dist = "no"
        config.option.tx = []
    ids = Ids(config)
    config.pluginmanager.register(FailureHooks(CONTROL["root"]))
    config.pluginmanager.register(Selector(CONTROL, ids))
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Reporter(CONTROL, ids, EVENTS))
