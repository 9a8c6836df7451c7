"""Attaches to Django's test runner, in whichever process of the project's command loads it.

The command runs as it is, so its settings, its TEST_RUNNER and its databases are the project's own.
Nothing of Django or unittest is imported before the project imports it.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from typing import Any, Callable

import testloop_trace  # noqa: F401 - it must start before the project is imported
from testloop_common import CONTROL, EVENTS, VALUE_CHARS, shown

STARTUP_FOLDER = os.path.join(os.path.dirname(__file__), "startup")


class AfterImport:
    """A finder that calls a function with a module, once that has been imported."""

    def __init__(self, name: str, action: Callable[[Any], None]) -> None:
        self.name = name
        self.action = action
        self.is_waiting = True

    def find_spec(self, name: str, *_: Any) -> Any:
        if name != self.name or not self.is_waiting:
            return None
        self.is_waiting = False
        spec: Any = importlib.util.find_spec(name)
        if spec is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: Any) -> None:
            execute(module)
            if module.__name__ == name:
                self.action(module)

        spec.loader.exec_module = execute_and_act
        return spec


def watch_suites(_: Any) -> None:
    """This is enough for a TEST_RUNNER that owes nothing to Django's own."""
    import testloop_suites

    testloop_suites.ON_FIRST_PLAN.append(leave_children_alone)


def leave_children_alone() -> None:
    """A test may start Django's runner itself, and those results are not the suite's."""
    folders = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(path for path in folders if path != STARTUP_FOLDER)


def watch_runners(module: Any) -> None:
    initialise = module.DiscoverRunner.__init__

    def initialise_and_attach(runner: Any, *arguments: Any, **named: Any) -> None:
        initialise(runner, *arguments, **named)
        attach(runner)

    module.DiscoverRunner.__init__ = initialise_and_attach


def attach(runner: Any) -> None:
    """Wraps methods of the instance, so that those of a subclass run inside them."""
    from testloop_loading import State
    from testloop_suites import Plan, prepare

    if State.running_in or State.depth:
        return
    build_suite = runner.build_suite
    run_tests = runner.run_tests

    def build_narrow_suite(*arguments: Any, **named: Any) -> Any:
        # Nobody could answer a question or a debugger.
        runner.interactive = False
        runner.pdb = False
        runner.failfast = False
        if CONTROL["serial"]:
            runner.parallel = 1
        suite = build_suite(*arguments, **named)
        # Now, so that Django sets up only the databases that the wanted tests use.
        prepare(suite)
        return suite

    def run_and_explain(*arguments: Any, **named: Any) -> Any:
        try:
            return run_tests(*arguments, **named)
        except Exception as error:
            if not Plan.started:
                cause = f"{type(error).__name__}: {shown(error, str)[:VALUE_CHARS].strip()}"
                EVENTS.send(
                    "problem",
                    code="runner-failed",
                    message=f"Django stopped before its first test, with {cause}",
                    remedy="Fix that. It comes from a database, a migration or a system check.",
                )
            raise

    runner.build_suite = build_narrow_suite
    runner.run_tests = run_and_explain


FINDERS: list[Any] = [
    AfterImport("django.test", watch_suites),
    AfterImport("django.test.runner", watch_runners),
]
sys.meta_path[:0] = FINDERS
