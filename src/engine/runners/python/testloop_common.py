"""What the pytest plug-in and the unittest driver share. Works on Python 3.8 and later."""

from __future__ import annotations

import ast
import json
import linecache
import os
import sys
import traceback
from contextlib import suppress
from typing import Any

VALUE_CHARS = 2000
OUTPUT_CHARS = 8000
WRITE_FLAGS = os.O_WRONLY | os.O_RDWR
MAX_WRITES_NOTED = 10_000
SPAWN_EVENTS = {"os.exec", "os.fork", "os.posix_spawn", "os.system", "subprocess.Popen"}

# Bound now, because tests may patch these names or the file system under them.
encode = json.JSONEncoder().encode
getpid = os.getpid
abspath = os.path.abspath


def both_ends(text: str, limit: int) -> str:
    if len(text) > limit:
        half = limit // 2
        text = f"{text[:half]}\n[… {len(text) - 2 * half} characters left out …]\n{text[-half:]}"
    return text


def shown(value: object, convert: Any = repr) -> str:
    try:
        return str(convert(value))
    except Exception:
        return f"<unprintable {type(value).__name__}>"


def printable(value: Any) -> Any:
    """Escapes lone surrogates, which JSON readers refuse."""
    if isinstance(value, str):
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, dict):
        return {key: printable(item) for key, item in value.items()}
    return value


def is_under(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def starts_with_literal(source_line: str) -> bool:
    """Whether the line is `assert LITERAL == ...`, which puts the expected value first."""
    try:
        statement: Any = ast.parse(source_line[source_line.index("assert ") :]).body[0]
        test = statement.test
        ast.literal_eval(test.left)
    except Exception:
        return False
    try:
        ast.literal_eval(test.comparators[0])
    except Exception:
        return True
    return False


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
            facts.update(self.values(frames, message, facts.get("source_line", "")))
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

    def place(self, file: str, line: int) -> dict[str, Any]:
        return {
            "location": {"file": os.path.relpath(file, self.root), "line": line},
            "source_line": linecache.getline(file, line).strip()[:VALUE_CHARS],
        }

    def values(self, frames: list[Any], message: str, source_line: str) -> dict[str, str]:
        comparison = self.comparison
        if comparison and f" {comparison[0]} " not in message:
            comparison = None
        for frame, _ in frames:
            if frame.f_code.co_name == "assertEqual" and "second" in frame.f_locals:
                first = frame.f_locals.get("first")
                second = frame.f_locals["second"]
                comparison = ("==", shown(first), shown(second))
        if comparison is None:
            return {}
        operator, actual, expected = comparison
        if operator != "==":
            expected = f"{operator} {expected}"
        elif starts_with_literal(source_line):
            actual, expected = expected, actual
        if max(len(actual), len(expected)) > VALUE_CHARS:
            # Long values are shown from just before their first difference.
            start = len(os.path.commonprefix([actual, expected])) - 100
            if start > 0:
                actual = "…" + actual[start:]
                expected = "…" + expected[start:]
        return {"expected": expected[:VALUE_CHARS], "actual": actual[:VALUE_CHARS]}


class Events:
    def __init__(self, path: str) -> None:
        self.file = open(path, "ab", buffering=0)  # noqa: SIM115 - open until the process ends

    def send(self, event: str, **fields: Any) -> None:
        self.file.write(encode(printable({"event": event, **fields})).encode() + b"\n")


class WriteWatcher:
    """Notes the project files that this process writes, to tell them from a person's edits."""

    def __init__(self, root: str, events: Events) -> None:
        self.prefix = root + os.sep
        self.events = events
        self.seen: set[str] = set()
        self.has_spawned = False

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event == "open":
                if arguments[2] & WRITE_FLAGS:
                    self.note(arguments[0])
            elif event == "os.remove":
                self.note(arguments[0])
            elif event == "os.rename":
                self.note(arguments[0])
                self.note(arguments[1])
            elif event in SPAWN_EVENTS and not self.has_spawned:
                self.has_spawned = True
                events.send("spawned")

        sys.addaudithook(audit)

    def note(self, target: Any) -> None:
        # An error here would be raised inside the test.
        with suppress(Exception):
            path = abspath(os.fsdecode(target))
            new = path.startswith(self.prefix) and path not in self.seen
            if new and "__pycache__" not in path and len(self.seen) < MAX_WRITES_NOTED:
                self.seen.add(path)
                self.events.send("wrote", path=path[len(self.prefix) :])


def report_modules_under(project: str) -> None:
    for module in list(sys.modules.values()):
        with suppress(Exception):
            file = str(vars(module).get("__file__"))
            if is_under(file, project) and "-packages" not in file and "/bin/" not in file:
                EVENTS.send("foreign", path=os.path.relpath(file, project))


def end() -> None:
    """Closes the stream. In a checkout, it first names code that came from the project."""
    original = CONTROL["original_root"]
    if original:
        report_modules_under(original)
    EVENTS.send("end")


with open(os.environ["TESTLOOP_CONTROL"], encoding="utf-8") as control_file:
    CONTROL = json.load(control_file)
EVENTS = Events(CONTROL["events"])
# Now, since a test file may write files as it is imported.
WriteWatcher(CONTROL["root"], EVENTS)
