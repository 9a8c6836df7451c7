"""Reports what a unittest result object is told, and leaves that object to do its own work."""

from __future__ import annotations

import inspect
import os
import time
import traceback
import unittest
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Callable, Iterator

from testloop_common import CONTROL, EVENTS, OUTPUT_CHARS, both_ends, getpid, printable
from testloop_failures import Describer, name_subtests
from testloop_loading import FOLDER, file_of
from testloop_trace import TRACER, Owner

DESCRIBER = Describer(CONTROL["root"])
# Under `fail_fast`, this file tells every worker that a test has failed.
RED_FLAG = CONTROL["events"] + ".red"
RED_METHODS = ["addError", "addFailure", "addSubTest"]
OTHER_METHODS = [
    "startTest",
    "stopTest",
    "addSuccess",
    "addSkip",
    "addExpectedFailure",
    "addUnexpectedSuccess",
]

# Bound now, because tests may patch it.
exists = os.path.exists


class Clock:
    # In a class, since freezegun replaces the clocks that it finds in a module.
    now = time.perf_counter


def red(error: BaseException, outcome: str, kind: str) -> dict[str, Any]:
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    failure = {"kind": kind, "message": trace.strip().rpartition("\n")[2]}
    # A test may have broken what describing needs. The outcome is reported regardless.
    with suppress(Exception):
        failure = DESCRIBER.describe(error, kind)
    return {"outcome": outcome, "failure": failure, "output": both_ends(trace, OUTPUT_CHARS)}


def name_of(test: Any) -> str:
    method = test.id().rpartition(".")[2]
    return str(printable(f"{file_of(test)}::{type(test).__name__}::{method}"))


def case_of(test: Any) -> str:
    return str(vars(test).get("testloop_case") or name_of(test))


def location_of(test: Any) -> dict[str, Any] | None:
    with suppress(Exception):
        doctest = getattr(test, "_dt_test", None)
        if doctest:
            place = DESCRIBER.place(doctest.filename, doctest.lineno + 1)
        else:
            code = inspect.unwrap(getattr(test, test._testMethodName)).__code__
            place = DESCRIBER.place(code.co_filename, code.co_firstlineno)
        return dict(place["location"])
    return None


class Turns:
    """Tells the tracer whose turn it is. What runs between two tests sets up or tears down a class
    or a module, so it is charged to the files of both."""

    def __init__(self) -> None:
        self.owner: Owner = set()
        self.file: Owner = set()
        self.is_in_a_test = False
        TRACER.enter(self.owner)

    def give_to(self, test: Any | None) -> None:
        TRACER.leave(self.owner)
        file = TRACER.of_file(os.path.join(FOLDER, file_of(test))) if test else self.file
        if not self.is_in_a_test:
            self.file |= self.owner
            file |= self.owner
        self.file = file
        self.is_in_a_test = test is not None
        self.owner = TRACER.of_cases.setdefault(case_of(test), set()) if test else set()
        TRACER.enter(self.owner)

    def end(self) -> None:
        self.give_to(None)
        TRACER.leave(self.owner)


class Recorder:
    """Its methods in camel case are those of `unittest.TestResult`."""

    def __init__(self, tests: list[Any], is_worker: bool) -> None:
        self.pid = getpid()
        self.is_worker = is_worker
        self.waiting = {case_of(test): test.id() for test in tests}
        # The id of each class and module, by its dotted name.
        self.owners: dict[str, str] = {}
        for test in tests:
            self.owners[test.id().rpartition(".")[0]] = case_of(test).rpartition("::")[0]
        for test in tests:
            self.owners[type(test).__module__] = file_of(test)
        self.case: str | None = None
        self.result: dict[str, Any] = {}
        self.failed_subtests: list[str] = []
        self.began = 0.0
        self.turns = Turns()

    @contextmanager
    def listening_to(self, result: Any) -> Iterator[None]:
        own = {name: getattr(result, name, None) for name in RED_METHODS + OTHER_METHODS}
        methods = {name: method for name, method in own.items() if method}
        for name in methods:
            setattr(result, name, partial(self.relay, result, methods, name))
        try:
            yield
        finally:
            for name, method in methods.items():
                setattr(result, name, method)
            self.flush()
            self.turns.end()
            if self.is_worker:
                TRACER.save()

    def relay(
        self, result: Any, methods: dict[str, Callable[..., Any]], name: str, *told: Any
    ) -> None:
        # This comes first, since the result object cuts unittest's frames off a traceback.
        getattr(self, name)(*told)
        if self.is_worker and name in RED_METHODS and told[-1]:
            # Django's workers cannot send a traceback without tblib, and would end the run.
            summary = "".join(traceback.format_exception_only(*told[-1][:2]))
            methods["addError"](told[0], (Exception, Exception(summary), None))
        else:
            methods[name](*told)
        if CONTROL["fail_fast"] and exists(RED_FLAG):
            result.stop()

    def send(self, event: str, **fields: Any) -> None:
        # A forked child of a test may run on into unittest's own code.
        if getpid() != self.pid:
            return
        EVENTS.send(event, **fields)
        if CONTROL["fail_fast"] and "failure" in fields:
            open(RED_FLAG, "w").close()

    def flush(self) -> None:
        if "failure" in self.result:
            name_subtests(self.result["failure"], self.failed_subtests)
        if self.case and "outcome" in self.result:
            self.send("result", id=self.case, test=True, **self.result)
        self.case = None
        self.result = {}
        self.failed_subtests = []

    def turn_to(self, test: Any) -> None:
        case = case_of(test)
        if case != self.case:
            self.flush()
            self.case = case
            self.began = Clock.now()
            self.waiting.pop(case, None)
            self.send("start", id=case, location=location_of(test))

    def note(self, test: Any, result: dict[str, Any]) -> None:
        if not isinstance(test, unittest.TestCase):
            self.note_fixture(test.description, result)
            return
        # Django reports a test whose database set-up fails without starting it.
        self.turn_to(test)
        if "failure" not in self.result:
            self.result.update(result)

    def note_fixture(self, description: str, result: dict[str, Any]) -> None:
        """A class's or a module's fixture is described as "setUpClass (module.Class)"."""
        self.flush()
        hook, _, owner = description.rstrip(")").partition(" (")
        members = [case for case, name in self.waiting.items() if name.startswith(owner + ".")]
        if hook.startswith("setUp") and members:
            for case in members:
                del self.waiting[case]
                self.send("result", id=case, test=True, **result)
        else:
            self.send("result", id=self.owners.get(owner, f"{owner}::{hook}"), **result)

    def startTest(self, test: Any) -> None:
        self.flush()
        self.turn_to(test)
        self.turns.give_to(test)

    def stopTest(self, test: Any) -> None:
        self.result["seconds"] = Clock.now() - self.began
        self.turns.give_to(None)
        if "failure" in self.result:
            self.flush()
        elif "outcome" in self.result:
            # Its result is held back, since Django can still fail it when it checks constraints.
            self.send("stop", id=self.case, outcome=self.result["outcome"])

    def addSuccess(self, test: Any) -> None:
        self.note(test, {"outcome": "pass"})

    def addError(self, test: Any, err: Any) -> None:
        names = {frame.f_code.co_name for frame, _ in traceback.walk_tb(err[2])}
        hooks = ("setUp", "tearDown", "_pre_setup", "_post_teardown")
        in_fixture = any(name.startswith(hooks) for name in names)
        if in_fixture or not isinstance(test, unittest.TestCase):
            self.note(test, red(err[1], "error", "fixture"))
        else:
            self.addFailure(test, err)

    def addFailure(self, test: Any, err: Any) -> None:
        self.note(test, red(err[1], "fail", "exception"))

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addFailure(test, err)
            with suppress(Exception):
                self.failed_subtests.append(subtest._subDescription())

    def addSkip(self, test: Any, reason: str) -> None:
        if type(test).__name__ == "_SubTest":
            # unittest reports no success for the test then.
            self.addSuccess(test.test_case)
        else:
            self.note(test, {"outcome": "skip"})

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.note(test, {"outcome": "skip"})

    def addUnexpectedSuccess(self, test: Any) -> None:
        failure = {"kind": "assertion", "message": "it was expected to fail, and passed"}
        self.note(test, {"outcome": "fail", "failure": failure})
