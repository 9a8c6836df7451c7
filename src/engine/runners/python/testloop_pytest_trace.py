"""Tells the tracer whose turn it is in a pytest run."""

from __future__ import annotations

from functools import partial
from typing import Any, Generator

import pytest
from testloop_common import getpid
from testloop_pytest_results import Ids
from testloop_trace import TRACER, Owner


class TraceHooks:
    def __init__(self, ids: Ids) -> None:
        self.ids = ids
        self.pid = getpid()
        # What the fixtures that outlive a test have used, by their names.
        self.of_fixtures: dict[str, Owner] = {}
        # Each test's own uses, and the names of its fixtures.
        self.users: list[tuple[Owner, list[str]]] = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Generator[None, None, None]:
        is_in_a_file = collector.path.is_file() and not isinstance(collector, pytest.Package)
        with TRACER.charging(
            TRACER.of_file(str(collector.path)) if is_in_a_file else TRACER.of_all
        ):
            yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None, None, None]:
        if fixturedef.scope == "function":
            yield
            return
        owner = self.of_fixtures.setdefault(fixturedef.argname, set())
        # Finalizers run in reverse, so these two enclose the fixture's own.
        fixturedef.addfinalizer(partial(TRACER.leave, owner))
        with TRACER.charging(owner):
            yield
        fixturedef.addfinalizer(partial(TRACER.enter, owner))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Generator[None, None, None]:
        uses: Owner = set()
        # pytest drops the request when the test ends. It also has the fixtures asked for by name.
        requested = getattr(getattr(item, "_request", None), "_fixture_defs", {})
        with TRACER.charging(uses):
            yield
        self.users.append((uses, [*getattr(item, "fixturenames", []), *requested]))
        TRACER.of_cases[self.ids.of(item.nodeid)] = uses

    # A worker may be ended once it has said that it has finished.
    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self) -> None:
        # A forked child of a test may run on into pytest's own code.
        if getpid() != self.pid:
            return
        for uses, fixtures in self.users:
            uses.update(*(self.of_fixtures.get(name, ()) for name in fixtures))
        TRACER.save()
