"""Records what each test uses: the project's functions, modules and files, and other processes.

Each use is charged to an owner: a module's line while it is imported, a test or a shared fixture
while it runs, and otherwise every test. Functions are seen through `sys.monitoring`, which leaves
the trace hook to coverage tools. Only the project's code is monitored, and a function that is
called often is silenced until the next owner, so that loops run at full speed.
"""

from __future__ import annotations

import atexit
import os
import sys
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import cycle
from types import CodeType, FrameType
from typing import Any, Iterator, Set, Tuple

from testloop_common import CONTROL, encode, printable
from testloop_writes import SPAWN_EVENTS, QuietErrors

ROOT = CONTROL["root"] + os.sep
NOT_THE_PROJECT = {"site-packages", "dist-packages", "__pycache__", ".testloop"}
LIST_EVENTS = {"os.listdir", "os.scandir"}
WATCHED_EVENTS = {"exec", "open", "os.mkdir", "sqlite3.connect", *LIST_EVENTS, *SPAWN_EVENTS}
# Python reserves none of these for a kind of tool.
FREE_TOOL_IDS = [4, 3]
# Silencing a function costs as much as hearing many calls. Done at one call in so many, it finds
# the functions that are called often. A prime, so that it keeps step with no loop.
CALLS_PER_SILENCING = 127
PROCESS = ("process",)
MONITORING: Any = getattr(sys, "monitoring", None)

# Bound now, because tests may patch these names or the file system under them.
open_descriptor = os.open
write = os.write
close = os.close
getcwd = os.getcwd
readlink = os.readlink
access = os.access
fspath = os.fspath
current_frame = sys._getframe
# Unlike `id`, it calls no audit hook.
identity = object.__hash__

# A kind of use, and what it names.
Use = Tuple[str, ...]
Owner = Set[Use]


def absolute(target: Any, folder: str = "") -> str:
    """The functions of `os.path` look up others, whose calls a test may be counting."""
    path = fspath(target)
    text: str = path if isinstance(path, str) else path.decode(errors="surrogateescape")
    return text if text.startswith("/") else f"{folder or getcwd()}/{text}"


@lru_cache(maxsize=4096)
def behind_links(path: str) -> str:
    """As `os.path.realpath`, but the file system's root is empty."""
    folder, _, name = path.rpartition("/")
    folder = folder and behind_links(folder)
    if name in ("", ".", ".."):
        return folder.rpartition("/")[0] if name == ".." else folder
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
        self.of_lines: dict[str, dict[int, Owner]] = {}
        self.of_cases: dict[str, Owner] = {}
        self.outside: set[str] = set()
        self.written: set[str] = set()
        # What the run made outside the project, whose files would only fill these tables.
        self.scratch_folders: set[str] = set()
        # The last is charged. The others wait for an import or a fixture to end.
        self.owners = [self.of_all]
        self.project_paths: dict[str, str | None] = {}
        # By identity, since equal code may stand in two files. Each is kept alive.
        self.functions: dict[int, tuple[CodeType, Use]] = {}
        self.modules: dict[int, tuple[CodeType, str]] = {}
        self.silenced: list[CodeType] = []
        self.is_time_to_silence = cycle([False] * (CALLS_PER_SILENCING - 1) + [True])
        self.tool: int | None = None
        self.script: str | None = None

    def start(self) -> None:
        free = [tool for tool in FREE_TOOL_IDS if MONITORING and not MONITORING.get_tool(tool)]
        if free:
            self.tool = free[0]
            MONITORING.use_tool_id(self.tool, "testloop")
            MONITORING.register_callback(self.tool, MONITORING.events.PY_START, self.on_start)
            MONITORING.register_callback(self.tool, MONITORING.events.PY_RETURN, self.on_return)
            MONITORING.register_callback(self.tool, MONITORING.events.LINE, self.on_line)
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
                with QuietErrors():
                    self.observe(event, arguments, current_frame(1))

        sys.addaudithook(audit)

    def in_project(self, file: str) -> str | None:
        """The path from the root, behind any links."""
        if file not in self.project_paths:
            # Installed packages are many, and are seldom links.
            real = file if "-packages/" in file else behind_links(absolute(file))
            path = real[len(ROOT) :]
            is_own = f"{real}/".startswith(ROOT) and NOT_THE_PROJECT.isdisjoint(path.split(os.sep))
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
        key = identity(code)
        if key in self.modules:
            self.enter(self.of_module(self.modules[key][1]))
        elif key in self.functions:
            self.owners[-1].add(self.functions[key][1])
            if next(self.is_time_to_silence):
                MONITORING.set_local_events(self.tool, code, 0)
                self.silenced.append(code)

    def on_line(self, code: CodeType, line: int) -> None:
        path = self.modules[identity(code)][1]
        if self.unwind_to(self.of_module(path)):
            self.enter(self.of_lines.setdefault(path, {}).setdefault(line, set()))

    def on_return(self, code: CodeType, _offset: int, _value: object) -> None:
        owner = self.of_module(self.modules[identity(code)][1])
        self.unwind_to(owner)
        self.leave(owner)

    def unwind_to(self, owner: Owner) -> bool:
        for depth in reversed(range(len(self.owners))):
            if self.owners[depth] is owner:
                del self.owners[depth + 1 :]
                return True
        return False

    def observe(self, event: str, arguments: tuple[Any, ...], frame: FrameType) -> None:
        if event == "exec":
            self.watch_module(arguments[0])
        elif event in SPAWN_EVENTS:
            self.charge_caller(frame, PROCESS)
        elif not isinstance(arguments[0], int):
            self.observe_file(event, absolute(arguments[0] or "."), arguments, frame)
        # multiprocessing starts its workers with no event, and then opens their pipes.
        elif "multiprocessing/popen_" in frame.f_code.co_filename:
            self.charge_caller(frame, PROCESS)

    def observe_file(self, event: str, file: str, arguments: Any, frame: FrameType) -> None:
        if "__pycache__" in file or self.is_scratch(file):
            return
        if event == "os.mkdir":
            if not file.startswith(ROOT) and not access(file, os.F_OK):
                self.scratch_folders.add(file)
        elif event == "open" and arguments[2] & (os.O_WRONLY | os.O_EXCL):
            if file.startswith(ROOT):
                self.written.add(file)
        else:
            is_listed = event in LIST_EVENTS
            if not is_listed:
                self.outside.add(file)
            is_import = (is_listed or file.endswith(".py")) and is_loader(frame)
            path = None if is_import else self.in_project(file)
            if path is not None:
                self.charge_caller(frame, ("list" if is_listed else "read", path))

    def is_scratch(self, file: str) -> bool:
        while file and file not in self.scratch_folders:
            file = file.rpartition("/")[0]
        return bool(file)

    def charge_caller(self, innermost: FrameType, used: Use) -> None:
        """What the runner and the import of other packages do for themselves is no use."""
        is_data = used[0] == "read" and not used[1].endswith(".py")
        is_through_a_package = False
        frame: FrameType | None = innermost
        while frame and not is_loader(frame):
            path = self.in_project(frame.f_code.co_filename)
            if path and frame.f_globals.get("__name__") != "__main__":
                # A package may keep what it has read for later tests, as one for templates does.
                (self.of_all if is_data and is_through_a_package else self.owners[-1]).add(used)
                # Without monitoring, it is known neither who imports nor who calls.
                if self.tool is None and (used != PROCESS or len(self.owners) == 1):
                    self.of_module(path).add(used)
                return
            is_through_a_package |= "-packages/" in frame.f_code.co_filename
            frame = frame.f_back
        if is_data and len(self.owners) > 1:
            self.owners[-1].add(used)

    def watch_module(self, code: CodeType) -> None:
        path = self.in_project(code.co_filename)
        # Code that is compiled from a string may go by any name.
        if not path or code.co_name != "<module>" or not access(ROOT + path, os.F_OK):
            return
        self.owners[-1].add(("import", path))
        self.of_module(path)
        if self.tool is None:
            return
        # A script such as manage.py runs until the end, and so is no owner.
        if path != self.script:
            self.modules[identity(code)] = (code, path)
            events = (
                MONITORING.events.PY_START | MONITORING.events.LINE | MONITORING.events.PY_RETURN
            )
            MONITORING.set_local_events(self.tool, code, events)
        waiting = [code]
        while waiting:
            inner = [value for value in waiting.pop().co_consts if isinstance(value, CodeType)]
            waiting += inner
            for function in inner:
                name = getattr(function, "co_qualname").partition(".<locals>")[0]  # noqa: B009 - since 3.11
                self.functions[identity(function)] = (function, ("function", path, name))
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

        outside = {*self.outside, *loaded_files(), *sys.path}
        trace = {
            "of_all": numbered(self.of_all),
            "of_modules": by_name(self.of_modules),
            "of_lines": {
                printable(path): {line: numbered(uses) for line, uses in lines.items() if uses}
                for path, lines in list(self.of_lines.items())
            },
            "of_cases": by_name(self.of_cases),
            "uses": [as_json(used) for used in places],
            "written": [printable(path) for path in map(self.in_project, [*self.written]) if path],
            "lacks_functions": self.tool is None,
            "outside": [printable(os.path.abspath(path)) for path in outside],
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
