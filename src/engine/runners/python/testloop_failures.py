"""Turns an exception into the facts of a failure."""

from __future__ import annotations

import ast
import linecache
import os
import re
import traceback
from functools import lru_cache
from textwrap import dedent
from typing import Any

from testloop_common import VALUE_CHARS, abspath, is_under, shown

FAILED_EXAMPLE = re.compile(
    r'^File "(?P<file>.+)", line (?P<line>\d+), in .*\nFailed example:\n', re.MULTILINE
)
MISMATCH = re.compile(r"\nExpected(?::\n(.*?)| nothing)\nGot(?::\n(.*)| nothing)", re.DOTALL)
EXPECTED_NAME = re.compile(r"(^|_)(expect(ed)?|want(ed)?)(_|$)", re.IGNORECASE)


def looks_expected(operand: ast.expr) -> bool:
    """Whether an operand is a literal, or is named as what a test expects."""
    try:
        ast.literal_eval(operand)
    except Exception:
        name = getattr(operand, "id", None) or getattr(operand, "attr", "")
        return bool(EXPECTED_NAME.search(name))
    return True


@lru_cache(maxsize=4)
def equalities(file: str) -> list[tuple[range, ast.expr, ast.expr]]:
    """The lines and the operands of each `assert A == B` and `assertEqual(A, B)` in a file."""
    found = []
    node: Any
    for node in ast.walk(ast.parse("".join(linecache.getlines(file)))):
        operands = []
        if isinstance(node, ast.Assert) and isinstance(node.test, ast.Compare):
            operands = [node.test.left, *node.test.comparators]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "assertEqual":
            operands = node.args[:2]
        if len(operands) == 2:
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            found.append((lines, operands[0], operands[1]))
    return found


def expects_first(file: str, line: int) -> bool:
    """Whether the assertion at a line has its expected value first, as `3 == total()` does."""
    try:
        here = [(first, second) for lines, first, second in equalities(file) if line in lines]
    except (SyntaxError, ValueError, RecursionError):
        return False
    return bool(here) and all(
        looks_expected(first) and not looks_expected(second) for first, second in here
    )


def clipped(expected: str, actual: str) -> dict[str, str]:
    if max(len(actual), len(expected)) > VALUE_CHARS:
        # Long values are shown from just before their first difference.
        start = len(os.path.commonprefix([actual, expected])) - 100
        if start > 0:
            actual = "…" + actual[start:]
            expected = "…" + expected[start:]
    return {"expected": expected[:VALUE_CHARS], "actual": actual[:VALUE_CHARS]}


def remark(failure: dict[str, Any], text: str) -> None:
    """Adds a remark to the first line of a failure's message."""
    first_line, separator, rest = failure["message"].partition("\n")
    failure["message"] = f"{first_line} ({text}){separator}{rest}".lstrip()


def name_subtests(failure: dict[str, Any], subtests: list[str]) -> None:
    """Says which subtest a failure is of, and how many more failed."""
    if subtests:
        more = f", and {len(subtests) - 1} more" if subtests[1:] else ""
        remark(failure, f"subtest {subtests[0][:200]}{more}")


class Describer:
    """Turns an exception into facts. It runs where the test runs, under xdist too."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.comparison: tuple[str, str, str] | None = None

    def in_project(self, file: str) -> bool:
        parts = file[len(self.root) :].split(os.sep)
        foreign = {"site-packages", "dist-packages", ".testloop"}
        return is_under(file, self.root) and foreign.isdisjoint(parts) and os.path.isfile(file)

    def describe(self, error: Any, kind: str) -> dict[str, Any]:
        name = type(error).__name__
        if name in ("ExceptionGroup", "BaseExceptionGroup"):
            return self.describe(error.exceptions[0], kind)
        if name == "MultipleDoctestFailures":
            return self.describe(error.failures[0], kind)
        if name in ("DocTestFailure", "UnexpectedException"):
            return self.describe_doctest(error)
        if kind == "exception" and (isinstance(error, AssertionError) or name == "Failed"):
            kind = "assertion"
        message = shown(error, str)
        if isinstance(error, AssertionError) and error.args == (None,):
            # As a bare `self.fail()` raises it.
            message = ""
        if name == "FixtureLookupError":
            message = f"fixture {error.argname!r} not found"
        facts: dict[str, Any] = {
            "kind": kind,
            "exception": name,
            "message": message.replace(self.root + os.sep, "")[:VALUE_CHARS],
        }
        frames = list(traceback.walk_tb(error.__traceback__))
        places = [(frame.f_code.co_filename, line) for frame, line in frames]
        if isinstance(error, SyntaxError) and error.filename and error.lineno:
            places.append((error.filename, error.lineno))
        own = [place for place in places if self.in_project(abspath(place[0]))]
        if own:
            facts.update(self.place(*own[-1]))
        if frames and places[-1] not in own:
            facts["raised_in"] = str(frames[-1][0].f_globals.get("__name__"))
        if name == "URLError" and isinstance(error.reason, OSError):
            facts["exception"] = type(error.reason).__name__
        if isinstance(error, AssertionError):
            facts.update(self.printed_doctest(message) or self.values(frames, message))
        return facts

    def describe_doctest(self, error: Any) -> dict[str, Any]:
        place = self.place(error.test.filename, error.test.lineno + error.example.lineno + 1)
        if hasattr(error, "exc_info"):
            return {**place, **self.describe(error.exc_info[1], "exception")}
        return {
            **place,
            "kind": "assertion",
            "message": "the example printed something else",
            "expected": error.example.want.strip()[:VALUE_CHARS],
            "actual": error.got.strip()[:VALUE_CHARS],
        }

    def printed_doctest(self, message: str) -> dict[str, Any]:
        """Under unittest, a doctest fails with nothing but the text of its report."""
        example = FAILED_EXAMPLE.search(message)
        if not example:
            return {}
        facts = self.place(example["file"], int(example["line"]))
        report = dedent(message[example.end() :].partition("\n" + "-" * 70)[0])
        mismatch = MISMATCH.search(report)
        if mismatch:
            want, got = (dedent(text or "").strip() for text in mismatch.groups())
            facts.update(clipped(want, got), message="the example printed something else")
        elif "\nException raised:\n" in report:
            facts.update(kind="exception", message=report.strip().rpartition("\n")[2].strip())
        return facts

    def place(self, file: str, line: int) -> dict[str, Any]:
        return {
            "location": {"file": os.path.relpath(file, self.root), "line": line},
            "source_line": linecache.getline(file, line).strip()[:VALUE_CHARS],
        }

    def values(self, frames: list[Any], message: str) -> dict[str, str]:
        comparison = self.comparison
        if comparison and f" {comparison[0]} " not in message:
            comparison = None
        asserting = frames[-1:]
        for depth, (frame, _) in enumerate(frames):
            if frame.f_code.co_name == "assertEqual" and "second" in frame.f_locals:
                first = frame.f_locals.get("first")
                second = frame.f_locals["second"]
                comparison = ("==", shown(first), shown(second))
                asserting = frames[:depth][-1:]
                break
        if comparison is None:
            return {}
        operator, actual, expected = comparison
        if operator != "==":
            expected = f"{operator} {expected}"
        elif any(expects_first(frame.f_code.co_filename, line) for frame, line in asserting):
            actual, expected = expected, actual
        return clipped(expected, actual)
