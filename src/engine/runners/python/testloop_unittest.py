"""Stands in for `python -m unittest`, and takes its arguments.

Arguments that choose tests are followed exactly. With none, it is not known how the project runs
its tests. Discovery from the suite's folder then comes first, and the test files that it does not
reach are loaded as discovery from their own top folder would load them.
"""

from __future__ import annotations

import importlib
import os
import sys
import unittest
from fnmatch import fnmatch

from testloop_common import CONTROL, is_under
from testloop_loading import FOLDER, State, is_needed, loading
from testloop_results import red
from testloop_suites import report_unloaded

PATTERN = "test*.py"
CHOOSE_NOTHING = {
    "discover",
    *["-b", "--buffer", "-c", "--catch", "-f", "--failfast", "--locals"],
    *["-q", "--quiet", "-v", "--verbose"],
}


def top_folder(file: str) -> str:
    """The folder above the file's outermost package."""
    top = os.path.dirname(os.path.join(FOLDER, file))
    while os.path.exists(os.path.join(top, "__init__.py")) and top != FOLDER:
        top = os.path.dirname(top)
    return top


def is_discoverable(file: str) -> bool:
    name = os.path.basename(file)
    return top_folder(file) == FOLDER and (name == "__init__.py" or fnmatch(name, PATTERN))


def load(file: str) -> unittest.TestSuite:
    top = top_folder(file)
    if top not in sys.path:
        sys.path.insert(1, top)
    path = os.path.join(FOLDER, file)
    name = os.path.relpath(path, top)[: -len(".py")].replace(os.sep, ".")
    is_package = name.endswith(".__init__")
    module = importlib.import_module(name.rpartition(".")[0] if is_package else name)
    if not os.path.samefile(str(module.__file__), path):
        raise ImportError(f"{name} is also the name of {module.__file__}; add an __init__.py")
    if is_package and hasattr(module, "load_tests"):
        State.closed.add(os.path.dirname(file))
        return unittest.TestLoader().discover(os.path.dirname(path), PATTERN, top)
    return unittest.defaultTestLoader.loadTestsFromModule(module, pattern=PATTERN)


def collect() -> unittest.TestSuite:
    suite = unittest.TestSuite()
    # A package comes before its files.
    files = sorted(CONTROL["files"], key=lambda file: file.replace("__init__.py", ""))
    if any(is_discoverable(file) for file in files):
        suite.addTest(unittest.defaultTestLoader.discover(FOLDER, PATTERN))
    for file in files:
        is_settled = file in State.visited or any(is_under(file, top) for top in State.closed)
        if is_settled or not is_needed(file):
            continue
        try:
            with loading(file):
                suite.addTest(load(file))
        except unittest.SkipTest:
            report_unloaded(file, {"outcome": "skip"})
        except (Exception, SystemExit) as error:
            report_unloaded(file, red(error, "error", "load"))
    return suite


class Program(unittest.TestProgram):
    def createTests(self, *_: object, **__: object) -> None:
        self.test = collect()


if __name__ == "__main__":
    program = Program if CHOOSE_NOTHING.issuperset(sys.argv[1:]) else unittest.TestProgram
    program(module=None)
