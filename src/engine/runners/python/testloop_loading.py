"""Watches unittest's loader, whoever drives it: `python -m unittest`, Django or a script.

It marks each test with the file that it was loaded from, and keeps the error of a file that fails
to load, of which the loader keeps only text. For a narrow run, discovery passes over the files
that cannot hold a wanted test.
"""

from __future__ import annotations

import os
import re
import sys
import traceback
import unittest
from contextlib import contextmanager
from typing import Any, Iterator

from testloop_common import CONTROL, EVENTS, PASSED_OVER, is_under, some_of
from testloop_trace import TRACER

FOLDER = CONTROL["folder"]
WANTED_PATHS = {*CONTROL["paths"], *(case.partition("::")[0] for case in CONTROL["ids"])}
LOADER: Any = unittest.loader
ANY_TEST = re.compile(r"^\s*(async )?def (test|load_tests\b)", re.MULTILINE)
PLAIN_TEST = re.compile(r"^(async )?def test_", re.MULTILINE)


class State:
    # How many files are loading, one within another.
    depth = 0
    # The process that runs a suite now. What its tests load is their own affair.
    running_in: int | None = None
    visited: set[str] = set()
    # The folders of packages that choose their own tests, or that did not load.
    closed: set[str] = set()


def leaves(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.BaseTestSuite):
        for member in suite:
            yield from leaves(member)
    elif suite is not None:
        yield suite


def relative(path: str) -> str:
    return os.path.relpath(path, FOLDER)


def source_of(file: str) -> str:
    try:
        with open(os.path.join(FOLDER, file), encoding="utf-8", errors="replace") as source:
            return source.read()
    except OSError:
        return ""


def is_wanted(file: str) -> bool:
    """Whether a file may hold a wanted test, or is a package around one."""
    package = os.path.dirname(file) if os.path.basename(file) == "__init__.py" else file
    if not CONTROL["narrow"]:
        return file not in PASSED_OVER
    return any(is_under(file, path) or is_under(path, package) for path in WANTED_PATHS)


def is_needed(file: str) -> bool:
    """A file with `load_tests` may gather the tests of any other."""
    if any(is_under(file, nested) for nested in CONTROL["nested"]):
        return False
    return file.endswith("__init__.py") or is_wanted(file) or "load_tests" in source_of(file)


def file_of(test: Any) -> str:
    """The file that a test was loaded from, or else the one that defines it."""
    marked: str | None = vars(test).get("testloop_file")
    if marked:
        return marked
    if isinstance(test, LOADER._FailedTest):
        return file_that_failed(load_error(test)) or str(test._testMethodName)
    module = sys.modules.get(type(test).__module__)
    return relative(getattr(module, "__file__", None) or FOLDER)


def load_error(test: Any) -> BaseException:
    error: BaseException = vars(test).get("testloop_error") or test._exception
    return error


def file_that_failed(error: BaseException) -> str | None:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code.co_name == "<module>":
            return relative(frame.f_code.co_filename)
    return None


def mark(suite: Any, file: str) -> None:
    for test in leaves(suite):
        vars(test).setdefault("testloop_file", file)


@contextmanager
def loading(file: str) -> Iterator[None]:
    EVENTS.send("loading", id=file)
    State.visited.add(file)
    State.depth += 1
    try:
        with TRACER.charging(TRACER.of_file(os.path.join(FOLDER, file))):
            yield
    finally:
        State.depth -= 1


def report_what_is_left_out() -> None:
    """Names the files whose tests look like the suite's, and that the command does not run."""
    unloaded = []
    plain = []
    for file in CONTROL["files"]:
        if file in PASSED_OVER:
            continue
        source = source_of(file)
        is_loaded = file in State.visited or any(is_under(file, top) for top in State.closed)
        if not is_loaded and ANY_TEST.search(source) and not is_imported(file):
            unloaded.append(file)
        elif PLAIN_TEST.search(source) and "load_tests" not in source:
            plain.append(file)
    for files, subject, reason in [
        (unloaded, "", "the suite's command does not load it"),
        (plain, "the functions in ", "only the methods of a TestCase are run"),
    ]:
        if files and not CONTROL["narrow"]:
            text = f"The project's own command leaves out {subject}{some_of(files)}."
            EVENTS.send("note", text=text)
        for path in set(files).intersection(CONTROL["paths"]):
            EVENTS.send("silent", path=path, reason=reason)


def is_imported(file: str) -> bool:
    dotted = file[: -len(".py")].split(os.sep)
    modules = (sys.modules.get(".".join(dotted[start:])) for start in range(len(dotted)))
    paths = (getattr(module, "__file__", None) for module in modules)
    return any(path and relative(path) == file for path in paths)


def watch_loader() -> None:
    find_test_path = LOADER.TestLoader._find_test_path
    load_module = LOADER.TestLoader.loadTestsFromModule
    make_failed_test = LOADER._FailedTest.__init__

    def watched_path(loader: Any, path: str, pattern: str, *rest: Any, **named: Any) -> Any:
        package_file = os.path.join(path, "__init__.py")
        is_package = os.path.isfile(package_file)
        name = os.path.basename(path)
        is_match = LOADER.VALID_MODULE_NAME.match(name) and loader._match_path(name, path, pattern)
        if State.running_in or not (is_package or is_match):
            return find_test_path(loader, path, pattern, *rest, **named)
        file = relative(package_file if is_package else path)
        if not is_needed(file):
            return None, False
        with loading(file):
            tests, goes_deeper = find_test_path(loader, path, pattern, *rest, **named)
        if is_package and not goes_deeper:
            State.closed.add(relative(path))
        mark(tests, file)
        return tests, goes_deeper

    def watched_module(loader: Any, module: Any, *rest: Any, **named: Any) -> Any:
        tests = load_module(loader, module, *rest, **named)
        if not State.running_in and getattr(module, "__file__", None):
            State.visited.add(relative(module.__file__))
            mark(tests, relative(module.__file__))
        return tests

    def watched_failure(test: Any, *rest: Any, **named: Any) -> None:
        make_failed_test(test, *rest, **named)
        if not State.running_in:
            test.testloop_error = sys.exc_info()[1]

    LOADER.TestLoader._find_test_path = watched_path
    LOADER.TestLoader.loadTestsFromModule = watched_module
    LOADER._FailedTest.__init__ = watched_failure
