"""Notes the project files that this process changes, to tell them from a person's edits."""

from __future__ import annotations

import os
import stat
import sys
from typing import Any, Callable

WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT
MAX_NOTED = 10_000
SPAWN_EVENTS = {"os.exec", "os.fork", "os.posix_spawn", "os.system", "subprocess.Popen"}
# For each audit event, where its arguments hold a changed path and the folder that it starts from.
CHANGED_PATHS: dict[str, list[tuple[int, int | None]]] = {
    "os.link": [(1, 3)],
    "os.remove": [(0, 1)],
    "os.rename": [(0, 2), (1, 3)],
    "os.symlink": [(1, 2)],
    "os.truncate": [(0, None)],
}
WATCHED_EVENTS = {"open", "os.chmod", "os.utime", *CHANGED_PATHS, *SPAWN_EVENTS}

# Bound now, because tests may patch these names.
abspath = os.path.abspath
readlink = os.readlink
status_of = os.stat


class QuietErrors:
    """Suppresses errors, but not that of the recursion limit: Python 3.8 aborts if that is lost."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, error: object, _trace: object) -> bool:
        return isinstance(error, Exception) and not isinstance(error, RecursionError)


def path_of_descriptor(descriptor: int) -> str:
    if sys.platform == "darwin":
        import fcntl

        # 50 is F_GETPATH, which Python 3.8 does not name.
        return os.fsdecode(fcntl.fcntl(descriptor, 50, bytes(1024)).rstrip(b"\0"))
    return readlink(f"/proc/self/fd/{descriptor}")


def absolute(target: Any, folder: int | None = None) -> str:
    """A path or a descriptor as the functions of `os` take it, with their `dir_fd`."""
    if isinstance(target, int):
        return path_of_descriptor(target)
    start = "" if folder is None or folder < 0 else path_of_descriptor(folder)
    return abspath(os.path.join(start, os.fsdecode(target)))


class WriteWatcher:
    def __init__(self, root: str, send: Callable[..., None]) -> None:
        self.prefix = root + os.sep
        self.send = send
        self.seen: set[tuple[str, str]] = set()
        self.has_spawned = False

        def audit(event: str, arguments: tuple[Any, ...]) -> None:
            if event in WATCHED_EVENTS:
                # An error here would be raised inside the test.
                with QuietErrors():
                    self.observe(event, arguments)

        sys.addaudithook(audit)

    def observe(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            if arguments[2] & WRITE_FLAGS and not isinstance(arguments[0], int):
                self.note("wrote", absolute(arguments[0]))
        elif event == "os.utime":
            self.note("touched", absolute(arguments[0], arguments[3]))
        elif event == "os.chmod":
            self.note_mode(absolute(arguments[0], arguments[2]), arguments[1])
        elif event in SPAWN_EVENTS:
            self.note_spawn(arguments[1] if event == "subprocess.Popen" else [])
        else:
            for path, folder in CHANGED_PATHS[event]:
                descriptor = None if folder is None else arguments[folder]
                self.note("wrote", absolute(arguments[path], descriptor))

    def note_mode(self, path: str, mode: int) -> None:
        """Of a file's mode, only whether it is executable counts as content."""
        before = status_of(path).st_mode
        if stat.S_ISREG(before) and (before ^ mode) & 0o111:
            self.note("wrote", path)

    def note_spawn(self, argv: list[Any]) -> None:
        if not self.has_spawned:
            self.has_spawned = True
            self.send("spawned")
        if argv and os.path.basename(os.fsdecode(argv[0])) == "touch":
            for argument in argv[1:]:
                self.note("touched", absolute(argument))

    def note(self, event: str, path: str) -> None:
        new = path.startswith(self.prefix) and (event, path) not in self.seen
        if new and "__pycache__" not in path and len(self.seen) < MAX_NOTED:
            self.seen.add((event, path))
            self.send(event, path=path[len(self.prefix) :])
