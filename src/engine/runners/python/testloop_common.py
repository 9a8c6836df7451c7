"""What all of the bundled modules share. Works on Python 3.8 and later."""

from __future__ import annotations

import json
import os
import sys
from contextlib import suppress
from typing import Any

from testloop_writes import WriteWatcher

VALUE_CHARS = 2000
OUTPUT_CHARS = 8000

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


def holds_keyword(case: str) -> bool:
    return (CONTROL["keyword"] or "").lower() in printable(case).lower()


def is_passed_over(case: str) -> bool:
    """Whether a case's earlier result stands, or it belongs to another shard."""
    file = case.partition("::")[0]
    is_elsewhere = bool(ONLY_FILES) and file not in ONLY_FILES
    return is_elsewhere or case in PASSED_OVER or file in PASSED_OVER


def place_in_order(case: str) -> int:
    """The groups of `first` may name a file in place of its cases."""
    if CONTROL["order"]:
        return ORDER.get(case, len(GROUPS))
    return min(ORDER.get(name, len(GROUPS)) for name in [case, case.partition("::")[0]])


def some_of(names: list[str]) -> str:
    more = f" and {len(names) - 3} more" if names[3:] else ""
    return ", ".join(names[:3]) + more


class Events:
    def __init__(self, path: str) -> None:
        self.file = open(path, "ab", buffering=0)  # noqa: SIM115 - open until the process ends

    def send(self, event: str, **fields: Any) -> None:
        self.file.write(encode(printable({"event": event, **fields})).encode() + b"\n")


def report_modules_under(project: str) -> None:
    for module in list(sys.modules.values()):
        with suppress(Exception):
            file = str(vars(module).get("__file__"))
            is_a_tool = any(part in file for part in ("-packages", "/bin/", "/.testloop/"))
            if is_under(file, project) and not is_a_tool:
                EVENTS.send("foreign", path=os.path.relpath(file, project))


def end() -> None:
    """Closes the stream. In a checkout, it first names code that came from the project."""
    original = CONTROL["original_root"]
    if original:
        report_modules_under(original)
    EVENTS.send("end")


with open(os.environ["TESTLOOP_CONTROL"], encoding="utf-8") as control_file:
    CONTROL = json.load(control_file)
PASSED_OVER = set(CONTROL["passed_over"])
ONLY_FILES = set(CONTROL["only_files"])
GROUPS = [[case] for case in CONTROL["order"]] or CONTROL["first"]
ORDER: dict[str, int] = {
    case: place for place, group in reversed([*enumerate(GROUPS)]) for case in group
}
EVENTS = Events(CONTROL["events"])
# Now, since a test file may write files as it is imported.
WriteWatcher(CONTROL["root"], EVENTS.send)
