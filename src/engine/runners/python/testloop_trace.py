"""Records what each test uses: the project's functions, modules and files, and other processes.

Each use is charged to an owner: a module while it is imported, a test or a shared fixture while it
runs, and otherwise every test. Functions are seen through `sys.monitoring`, which leaves the trace
hook to coverage tools. Only the project's code is monitored, and each function only until its
first call by an owner, so that the rest runs at full speed.
"""

from __future__ import annotations

import atexit
import os
import sys
from contextlib import contextmanager, suppress
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, Iterator, Set, Tuple

from testloop_common import CONTROL, encode, printable
from testloop_writes import SPAWN_EVENTS

ROOT = CONTROL["root"] + os.sep
NOT_THE_PROJECT = {"site-packages", "dist-packages", "__pycache__", ".testloop"}
WATCHED_EVENTS = {"exec", "open", "sqlite3.connect", *SPAWN_EVENTS}
# Python reserves none of these for a kind of tool.
FREE_TOOL_IDS = [3, 4]
PROCESS = ("process",)
MONITORING: Any = getattr(sys, "monitoring", None)

# Bound now, because tests may patch these names or the file system under them.
open_descriptor = os.open
write = os.write
close = os.close
getcwd = os.getcwd
readlink = os.readlink
normpath = os.path.normpath
fsdecode = os.fsdecode
current_frame = sys._getframe

# A kind of use, and what it names.
Use = Tuple[str, ...]
Owner = Set[Use]


def absolute(path: str, folder: str = "") -> str:
    """`os.path.abspath` and `realpath` look up functions whose calls a test may be counting."""
    return normpath(path if path.startswith("/") else f"{folder or getcwd()}/{path}")


@lru_cache(maxsize=None)
def behind_links(path: str) -> str:
    folder, _, name = path.rpartition("/")
    folder = folder and behind_links(folder)
    try:
        return behind_links(absolute(readlink(f"{folder}/{name}"), folder or "/."))
    except OSError:
        return f"{folder}/{name}"


def is_loader(frame: FrameType) -> bool:
    file = frame.f_code.co_filename
    return file.startswith("<frozen importlib") or file.endswith("assertion/rewrite.py")


class Tracer:
    def __init__(self) -> None:
        self.of_all: Owner = set()
        self.of_modules: dict[str, Owner] = {}
        self.of_cases: dict[str, Owner] = {}
        self.outside: set[str] = set()
        self.written: set[str] = set()
        # The last is charged. The others wait for an import or a fixture to end.
        self.owners = [self.of_all]
        self.project_paths: dict[str, str | None] = {}
        # By the id of a code object, since equal code may stand in two files. Each is kept alive.
        self.functions: dict[int, tuple[CodeType, Use]] = {}
        self.modules: dict[int, tuple[CodeType, str]] = {}
        self.silenced: list[CodeType] = []
        self.tool: int | None = None
        self.script: str | None = None

    def start(self) -> None:
        free = [tool for tool in FREE_TOOL_IDS if MONITORING and not MONITORING.get_tool(tool)]
        if free:
            self.tool = free[0]
            MONITORING.use_tool_id(self.tool, "testloop")
            MONITORING.register_callback(self.tool, MONITORING.events.PY_START, self.on_start)
            MONITORING.register_callback(self.tool, MONITORING.events.PY_RETURN, self.on_return)
            # Objects may run their last code when this module has been torn down.
            atexit.register(
                MONITORING.register_callback, self.tool, MONITORING.events.PY_START, None
            )
        self.script = self.in_project(sys.argv[0])
        for file in loaded_files():
            path = self.in_project(file)
            if path:
                self.of_all.add(("import", path))

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in WATCHED_EVENTS:
                # An error here would be raised inside the test.
                with suppress(Exception):
                    self.observe(event, arguments, current_frame(1))

        sys.addaudithook(audit)

    def in_project(self, file: str) -> str | None:
        """The path from the root, behind any links."""
        if file not in self.project_paths:
            # Installed packages are many, and are seldom links.
            real = file if "-packages/" in file else behind_links(absolute(file))
            path = real[len(ROOT) :]
            is_own = real.startswith(ROOT) and NOT_THE_PROJECT.isdisjoint(path.split(os.sep))
            self.project_paths[file] = path if is_own and not file.startswith("<") else None
        return self.project_paths[file]

    def of_module(self, path: str) -> Owner:
        return self.of_modules.setdefault(path, set())

    def of_file(self, file: str) -> Owner:
        """The owner for a file that holds tests."""
        path = self.in_project(file)
        return self.of_module(path) if path else self.of_all

    def enter(self, owner: Owner) -> None:
        self.owners.append(owner)
        self.listen_again()

    def leave(self, owner: Owner) -> None:
        """An import that raised has not left, and has been charged with what came after it."""
        if any(waiting is owner for waiting in self.owners[1:]):
            while (last := self.owners.pop()) is not owner:
                owner |= last
            self.listen_again()

    @contextmanager
    def charging(self, owner: Owner) -> Iterator[None]:
        self.enter(owner)
        try:
            yield
        finally:
            self.leave(owner)

    def listen_again(self) -> None:
        # Another thread may be here too.
        with suppress(IndexError):
            while code := self.silenced.pop():
                MONITORING.set_local_events(self.tool, code, MONITORING.events.PY_START)

    def on_start(self, code: CodeType, _offset: int) -> None:
        if id(code) in self.modules:
            self.enter(self.of_module(self.modules[id(code)][1]))
        elif id(code) in self.functions:
            self.owners[-1].add(self.functions[id(code)][1])
            MONITORING.set_local_events(self.tool, code, 0)
            self.silenced.append(code)

    def on_return(self, code: CodeType, _offset: int, _value: object) -> None:
        self.leave(self.of_module(self.modules[id(code)][1]))

    def observe(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == "exec":
            self.watch_module(arguments[0])
        elif event in SPAWN_EVENTS:
            self.charge_caller(frame, PROCESS)
        elif isinstance(arguments[0], int):
            # multiprocessing starts its workers with no event, and then opens their pipes.
            if "multiprocessing/popen_" in frame.f_code.co_filename:
                self.charge_caller(frame, PROCESS)
        elif event == "open" and arguments[2] & os.O_WRONLY:
            self.written.add(absolute(fsdecode(arguments[0])))
        else:
            self.note_read(absolute(fsdecode(arguments[0])), frame)

    def note_read(self, file: str, frame: FrameType) -> None:
        if "__pycache__" in file:
            return
        self.outside.add(file)
        path = None if file.endswith(".py") and is_loader(frame) else self.in_project(file)
        if path:
            self.charge_caller(frame, ("read", path))

    def charge_caller(self, innermost: FrameType, used: Use) -> None:
        """What the runner and the import of other packages do for themselves is no use."""
        frame: FrameType | None = innermost
        caller = None
        while frame and not is_loader(frame):
            path = self.in_project(frame.f_code.co_filename)
            if path and frame.f_globals.get("__name__") != "__main__":
                caller = caller or path
                # Without monitoring, it is known neither who imports nor who calls.
                if self.tool is None and used != PROCESS or frame.f_code.co_name == "<module>":
                    self.of_module(path).add(used)
                    break
            frame = frame.f_back
        is_data = used != PROCESS and not used[1].endswith(".py")
        if caller or is_data and len(self.owners) > 1:
            self.owners[-1].add(used)

    def watch_module(self, code: CodeType) -> None:
        path = self.in_project(code.co_filename)
        if not path or code.co_name != "<module>":
            return
        self.owners[-1].add(("import", path))
        self.of_module(path)
        if self.tool is None:
            return
        # A script such as manage.py runs until the end, and so is no owner.
        if path != self.script:
            self.modules[id(code)] = (code, path)
            events = MONITORING.events.PY_START | MONITORING.events.PY_RETURN
            MONITORING.set_local_events(self.tool, code, events)
        waiting = [code]
        while waiting:
            inner = [value for value in waiting.pop().co_consts if isinstance(value, CodeType)]
            waiting += inner
            for function in inner:
                name = getattr(function, "co_qualname").partition(".<locals>")[0]  # noqa: B009 - since 3.11
                self.functions[id(function)] = (function, ("function", path, name))
                MONITORING.set_local_events(self.tool, function, MONITORING.events.PY_START)

    def save(self) -> None:
        """Adds a line to the trace, in one write, since workers share the file."""
        if not CONTROL["trace"]:
            return
        places: dict[Use, int] = {}

        def numbered(uses: Owner) -> list[int]:
            return [places.setdefault(used, len(places)) for used in list(uses)]

        def by_name(owners: dict[str, Owner]) -> dict[str, list[int]]:
            return {printable(name): numbered(uses) for name, uses in list(owners.items())}

        trace = {
            "of_all": numbered(self.of_all),
            "of_modules": by_name(self.of_modules),
            "of_cases": by_name(self.of_cases),
            "uses": [as_json(used) for used in places],
            "written": [printable(path) for path in map(self.in_project, [*self.written]) if path],
            "lacks_functions": self.tool is None,
            "outside": [
                printable(absolute(path)) for path in {*self.outside, *loaded_files(), *sys.path}
            ],
        }
        self.of_cases = {}
        descriptor = open_descriptor(CONTROL["trace"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        write(descriptor, encode(trace).encode() + b"\n")
        close(descriptor)


def as_json(used: Use) -> Any:
    kind, *fields = (printable(field) for field in used)
    if not fields:
        return kind
    return {kind: fields if fields[1:] else fields[0]}


def loaded_files() -> list[str]:
    files = []
    for module in list(sys.modules.values()):
        # `getattr` would wake a module that loads lazily.
        with suppress(Exception):
            files.append(object.__getattribute__(module, "__dict__")["__file__"])
    return [file for file in files if isinstance(file, str)]


TRACER = Tracer()
if CONTROL["trace"]:
    TRACER.start()
