"""Narrows and reports the unittest suites that this process runs. Importing it sets that up.

Whoever built a suite runs it by calling it. At the outermost such call each test gets its id,
FILE::Class::method, and those that are not wanted are taken out. A `Recorder` then listens to the
result object. Django's parallel suite only hands its parts to workers, so each of those records its
own part.
"""

from __future__ import annotations

import copy
import sys
import unittest
from typing import Any, Callable

from testloop_common import (
    CONTROL,
    EVENTS,
    end,
    getpid,
    holds_keyword,
    is_passed_over,
    is_under,
    place_in_order,
)
from testloop_loading import (
    LOADER,
    State,
    file_of,
    is_wanted,
    leaves,
    load_error,
    report_what_is_left_out,
    watch_loader,
)
from testloop_results import RED_FLAG, Recorder, case_of, exists, name_of, red
from testloop_trace import TRACER

WANTED_IDS = set(CONTROL["ids"])
ON_FIRST_PLAN: list[Callable[[], None]] = [report_what_is_left_out]


class Case(str):
    """A test's id. A worker that starts afresh imports this module in order to unpickle one."""


class Plan:
    # The process that built the suites.
    owner: int | None = None
    named: set[str] = set()
    # The cases of the suites that have been started.
    started: set[str] = set()
    unloaded: set[str] = set()


def is_selected(test: Any) -> bool:
    case = case_of(test)
    file = file_of(test)
    # A file is red when its `tearDownModule` fails, which takes its tests to see again.
    tears_down = hasattr(sys.modules.get(type(test).__module__), "tearDownModule")
    is_named = (
        not WANTED_IDS.isdisjoint([case, case.rpartition("::")[0]])
        or (file in WANTED_IDS and tears_down)
        or any(is_under(file, path) for path in CONTROL["paths"])
    )
    return (is_named or not CONTROL["narrow"]) and holds_keyword(case) and not is_passed_over(case)


def report_unloaded(file: str, result: dict[str, Any]) -> None:
    Plan.unloaded.add(file)
    if is_wanted(file):
        EVENTS.send("result", id=file, **result)
        if CONTROL["fail_fast"] and "failure" in result:
            open(RED_FLAG, "w").close()


def admitted(test: Any, seen: set[int]) -> Any:
    """The test with its id, or `None` if it is not to run."""
    if isinstance(test, LOADER._FailedTest):
        return report_unloaded(file_of(test), red(load_error(test), "error", "load"))
    if type(test).__module__ == LOADER.__name__:
        # The loader's stand-in for a file that raised SkipTest.
        return report_unloaded(file_of(test), {"outcome": "skip"})
    is_repeat = id(test) in seen
    if is_repeat:
        test = copy.copy(test)
    seen.add(id(test))
    if is_repeat or "testloop_case" not in vars(test):
        case = name = name_of(test)
        repeats = 1
        while case in Plan.named:
            repeats += 1
            case = f"{name} #{repeats}"
        Plan.named.add(case)
        test.testloop_case = Case(case)
    return test if is_selected(test) else None


def is_parallel(suite: Any) -> bool:
    return hasattr(suite, "subsuites")


def narrow(suite: Any, seen: set[int]) -> None:
    """Works in place, since a project's own kinds of suite may set things up around their tests."""
    kept = []
    for member in suite:
        if isinstance(member, unittest.BaseTestSuite):
            narrow(member, seen)
            if member.countTestCases():
                kept.append(member)
        elif member is not None:
            test = admitted(member, seen)
            if test is not None:
                kept.append(test)
    setattr(suite, "subsuites" if is_parallel(suite) else "_tests", kept)


def put_in_order(suite: Any) -> None:
    tests = list(leaves(suite))
    ordered = sorted(tests, key=lambda test: place_in_order(case_of(test)))
    if not is_parallel(suite) and any(test is not other for test, other in zip(tests, ordered)):
        suite._tests = ordered


def prepare(suite: Any) -> set[str]:
    """Makes a suite hold what is to run, and returns those cases. It may be done more than once."""
    is_first = Plan.owner is None
    Plan.owner = getpid()
    narrow(suite, set())
    put_in_order(suite)
    cases = {case_of(test) for test in leaves(suite)}
    EVENTS.send("plan", cases=len(cases | Plan.started))
    if CONTROL["list"]:
        for test in leaves(suite):
            EVENTS.send("listed", id=case_of(test))
        end()
        sys.exit(0)
    if is_first:
        for action in ON_FIRST_PLAN:
            action()
    return cases


def close() -> None:
    for file in State.visited.intersection(CONTROL["load_only"]) - Plan.unloaded:
        EVENTS.send("result", id=file, outcome="pass")
    TRACER.save()
    end()


def run_outermost(suite: Any, result: Any, *rest: Any, **named: Any) -> Any:
    is_worker = Plan.owner != getpid() and any(
        "testloop_case" in vars(test) for test in leaves(suite)
    )
    if not is_worker:
        if State.running_in:
            # A test has forked, and its child runs a suite.
            return CALL_SUITE(suite, result, *rest, **named)
        Plan.started |= prepare(suite)
    result.failfast = False
    if CONTROL["fail_fast"] and exists(RED_FLAG):
        result.stop()
    outer = State.running_in
    State.running_in = getpid()
    try:
        if is_parallel(suite):
            CALL_SUITE(suite, result, *rest, **named)
        else:
            with Recorder(list(leaves(suite)), is_worker).listening_to(result):
                CALL_SUITE(suite, result, *rest, **named)
    finally:
        State.running_in = outer
    if not is_worker and Plan.owner == getpid():
        close()
    return result


def call_suite(suite: Any, *arguments: Any, **named: Any) -> Any:
    if State.depth or State.running_in == getpid():
        return CALL_SUITE(suite, *arguments, **named)
    return run_outermost(suite, *arguments, **named)


SUITE: Any = unittest.BaseTestSuite
CALL_SUITE = SUITE.__call__
SUITE.__call__ = call_suite
watch_loader()
