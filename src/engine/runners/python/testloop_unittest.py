"""Runs unittest tests and reports them to testloop. An id is FILE::Class::method."""

from __future__ import annotations

import importlib
import inspect
import os
import sys
import traceback
import unittest
from typing import Any, Iterator

from testloop_common import CONTROL, EVENTS, OUTPUT_CHARS, Describer, both_ends, end, is_under

DESCRIBER = Describer(CONTROL["root"])


def red(error: BaseException, outcome: str, kind: str) -> dict[str, Any]:
    trace = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    failure = DESCRIBER.describe(error, kind)
    return {"outcome": outcome, "failure": failure, "output": both_ends(trace, OUTPUT_CHARS)}


def leaves(suite: Any) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from leaves(test) if isinstance(test, unittest.TestSuite) else [test]


def load(file: str) -> list[unittest.TestCase]:
    """Imports a file from the folder above its outermost package, as discovery from there would."""
    top = os.path.dirname(os.path.abspath(file))
    while os.path.exists(os.path.join(top, "__init__.py")) and top != os.getcwd():
        top = os.path.dirname(top)
    if top not in sys.path:
        sys.path.insert(1, top)
    name = os.path.relpath(file, top)[: -len(".py")].replace(os.sep, ".")
    is_package = name.endswith(".__init__")
    module = importlib.import_module(name.rpartition(".")[0] if is_package else name)
    if not os.path.samefile(str(module.__file__), file):
        raise ImportError(f"{name} is also the name of {module.__file__}; add an __init__.py")
    suite = unittest.defaultTestLoader.loadTestsFromModule(
        module, pattern="test*.py" if is_package else None
    )
    # What a package gathers from its test files is loaded from those.
    return [
        test
        for test in leaves(suite)
        if not (is_package and type(test).__module__.startswith(f"{module.__name__}.test"))
    ]


def collect() -> dict[str, unittest.TestCase]:
    tests: dict[str, unittest.TestCase] = {}
    for file in CONTROL["files"]:
        EVENTS.send("loading", id=file)
        try:
            for test in load(file):
                method = test.id().rpartition(".")[2]
                case = base = f"{file}::{type(test).__name__}::{method}"
                repeats = 1
                while case in tests:
                    repeats += 1
                    case = f"{base} #{repeats}"
                tests[case] = test
            if file in CONTROL["load_only"]:
                EVENTS.send("result", id=file, outcome="pass")
        except unittest.SkipTest:
            EVENTS.send("result", id=file, outcome="skip")
        except (Exception, SystemExit) as error:
            EVENTS.send("result", id=file, **red(error, "error", "load"))
    return tests


class Result(unittest.TestResult):
    def __init__(self, tests: dict[str, unittest.TestCase]) -> None:
        super().__init__()
        self.cases = {id(test): case for case, test in tests.items()}
        self.waiting = dict(tests)
        # The id of each class and module, by its dotted name.
        self.owners: dict[str, str] = {}
        for case, test in tests.items():
            self.owners[test.id().rpartition(".")[0]] = case.rpartition("::")[0]
        for case, test in tests.items():
            self.owners[type(test).__module__] = case.partition("::")[0]
        self.current: dict[str, Any] = {}

    def startTest(self, test: unittest.TestCase) -> None:
        super().startTest(test)
        self.current = {"outcome": "pass"}
        method = inspect.unwrap(getattr(test, test._testMethodName))
        code = getattr(method, "__code__", None)
        place = DESCRIBER.place(code.co_filename, code.co_firstlineno) if code else {}
        EVENTS.send("start", id=self.cases[id(test)], location=place.get("location"))

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.send(self.cases[id(test)], self.current)

    def send(self, case: str, result: dict[str, Any]) -> None:
        self.waiting.pop(case, None)
        EVENTS.send("result", id=case, test=True, **result)

    def note(self, test: Any, result: dict[str, Any]) -> None:
        if isinstance(test, unittest.TestCase):
            if "failure" not in self.current:
                self.current = result
            return
        # A class's or a module's fixture, described as "setUpClass (module.Class)".
        hook, _, owner = test.description.rstrip(")").partition(" (")
        members = [
            case for case, waiting in self.waiting.items() if waiting.id().startswith(owner + ".")
        ]
        if hook.startswith("setUp") and members:
            for case in members:
                self.send(case, result)
        else:
            case = self.owners.get(owner, f"{owner}::{hook}")
            EVENTS.send("result", id=case, **result)

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        names = {frame.f_code.co_name for frame, _ in traceback.walk_tb(err[2])}
        in_fixture = any(name.startswith(("setUp", "tearDown")) for name in names)
        in_fixture |= not isinstance(test, unittest.TestCase)
        if in_fixture:
            self.note(test, red(err[1], "error", "fixture"))
        else:
            self.addFailure(test, err)

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.note(test, red(err[1], "fail", "exception"))

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addFailure(test, err)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        if type(test).__name__ != "_SubTest":
            self.note(test, {"outcome": "skip"})

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.note(test, {"outcome": "skip"})

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        failure = {"kind": "assertion", "message": "it was expected to fail, and passed"}
        self.note(test, {"outcome": "fail", "failure": failure})


def main() -> None:
    tests = collect()
    if CONTROL["narrow"]:
        ids = set(CONTROL["ids"])
        paths = CONTROL["paths"]
        tests = {
            case: test
            for case, test in tests.items()
            if not ids.isdisjoint([case, case.rpartition("::")[0]])
            or any(is_under(case.partition("::")[0], path) for path in paths)
        }
    EVENTS.send("plan", cases=len(tests))
    if CONTROL["list"]:
        for case in tests:
            EVENTS.send("listed", id=case)
    else:
        unittest.TestSuite(tests.values()).run(Result(tests))
    end()


if __name__ == "__main__":
    main()
