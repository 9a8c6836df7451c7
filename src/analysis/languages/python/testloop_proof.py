"""What rewritten production code calls, in a checkout. It reports by files in its own folder.

Tests may replace `open` or `os`, so the functions that it needs are taken as it loads.
"""

from __future__ import annotations

import contextlib
import copy
import datetime
import enum
import functools
import inspect
import io
import itertools
import json
import os
import signal
import sys
import threading
import zlib
from decimal import Decimal
from posix import close, write
from posix import open as open_file
from typing import Any, Callable, Iterator

Function = Callable[..., Any]
Decorator = Callable[[Function], Function]

FOLDER = os.path.dirname(os.path.abspath(__file__))
APPEND = os.O_WRONLY | os.O_CREAT | os.O_APPEND
MAX_DEPTH = 6
MAX_INPUTS = 12
MAX_NEIGHBOURS = 60
MAX_ITEMS = 200
CALL_SECONDS = 0.05
MAX_SLOW_CALLS = 6
# The audit events by which a call could change something outside the process.
EFFECTS = ("os.", "shutil.", "socket.", "subprocess.", "sqlite3.", "ctypes.")
HARMLESS = ("os.listdir", "os.scandir", "os.walk")
ENDLESS = ("MemoryError", "NoAnswer", "RecursionError")

marked: set[tuple[int, Any]] = set()


class State:
    # A rewritten function is running. Those that it calls behave as usual.
    is_inside = False
    forbids_effects = False
    slow_calls = 0


def report(number: int, line: str = "") -> None:
    file = open_file(f"{FOLDER}/{number}", APPEND, 0o600)
    write(file, line.encode())
    close(file)


def hit(number: int) -> None:
    """The mark names each type of error that was being handled there."""
    handled = sys.exc_info()[0]
    if (number, handled) not in marked:
        marked.add((number, handled))
        report(number, f"{handled.__name__}\n" if handled else "")


@contextlib.contextmanager
def inside() -> Iterator[None]:
    State.is_inside = True
    try:
        yield
    finally:
        State.is_inside = False


def fields_of(value: Any) -> dict[str, Any]:
    """The attributes of an object that is plain data."""
    is_data = not callable(value) and not isinstance(value, (enum.Enum, type(sys)))
    return getattr(value, "__dict__", {}) if is_data else {}


def with_fields(value: Any, fields: dict[str, Any]) -> Any:
    other = copy.copy(value)
    vars(other).update(fields)
    return other


def like(sequence: Any, items: list[Any]) -> Any:
    return getattr(sequence, "_make", type(sequence))(items)


def described(value: Any, depth: int = 0) -> Any:
    """A value as JSON, which is equal for equal values and holds no address."""
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    if depth > MAX_DEPTH:
        return None
    if isinstance(value, dict):
        return described(list(value.items()), depth)
    if isinstance(value, (set, frozenset)):
        return described(sorted(value, key=repr), depth)
    if isinstance(value, (list, tuple)):
        return [described(item, depth + 1) for item in value[:MAX_ITEMS]]
    if fields_of(value):
        return described(list(fields_of(value).values()), depth)
    text = repr(value)
    return None if " at 0x" in text else text


# Spoiling.


class SpoiledError(Exception):
    pass


def spoiled(value: Any, salt: int, depth: int = 0) -> Any:
    """Another value of the same type, with the same sign."""

    def inner(part: Any) -> Any:
        return spoiled(part, salt, depth + 1)

    if value is None or depth > MAX_DEPTH:
        return value
    if isinstance(value, bool):
        return not value
    if isinstance(value, enum.Enum):
        return next((member for member in type(value) if member is not value), value)
    if isinstance(value, (int, float, Decimal)):
        return value + (-salt if value < 0 else salt)
    if isinstance(value, str):
        return str(salt) + "#" * len(value)
    if isinstance(value, bytes):
        return b"%d" % salt + b"#" * len(value)
    if isinstance(value, datetime.date):
        return value + datetime.timedelta(days=salt)
    if isinstance(value, datetime.timedelta):
        return value + datetime.timedelta(seconds=salt)
    if isinstance(value, tuple) and value:
        return like(value, [inner(item) for item in value])
    if isinstance(value, (list, tuple, set, frozenset)):
        items = [inner(item) for item in value]
        return like(value, items + (items[:1] or [salt]))
    if isinstance(value, dict):
        return {**{key: inner(item) for key, item in value.items()}, "spoiled": salt}
    if inspect.isgenerator(value):
        return (item for item in inner(list(itertools.islice(value, MAX_ITEMS))))
    if fields_of(value):
        return with_fields(value, {key: inner(item) for key, item in fields_of(value).items()})
    raise TypeError("a value of this type cannot be spoiled")


def wrong_result(value: Any, arguments: Any) -> Any:
    # Other arguments get another fault, so a test that compares two calls still notices.
    salt = 1000 + zlib.crc32(repr(described(arguments)).encode()) % 9000
    # Where there is no wrong value of the type, one of another type has to do.
    with contextlib.suppress(Exception):
        if value is not None:
            return spoiled(value, salt)
    return SpoiledError()


def with_wrong_results(number: int) -> Decorator:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*positional: Any, **named: Any) -> Any:
            hit(number)
            if State.is_inside:
                return function(*positional, **named)
            with inside():
                try:
                    result = function(*positional, **named)
                except Exception:
                    raise SpoiledError from None
                return wrong_result(result, [*positional, *named.values()])

        @functools.wraps(function)
        async def coroutine(*positional: Any, **named: Any) -> Any:
            hit(number)
            try:
                result = await function(*positional, **named)
            except Exception:
                raise SpoiledError from None
            return wrong_result(result, [*positional, *named.values()])

        return coroutine if inspect.iscoroutinefunction(function) else wrapper

    return decorate


def doing_no_work(number: int) -> Decorator:
    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*_positional: Any, **_named: Any) -> None:
            hit(number)

        @functools.wraps(function)
        async def coroutine(*_positional: Any, **_named: Any) -> None:
            hit(number)

        return coroutine if inspect.iscoroutinefunction(function) else wrapper

    return decorate


# Comparing.


class NoAnswer(BaseException):
    """The call took too long, or tried to have an effect. No handler of errors may take it."""


def forbid_effects(event: str, arguments: tuple[Any, ...]) -> None:
    if State.forbids_effects:
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if writes or event.startswith(EFFECTS) and event not in HARMLESS:
            raise NoAnswer


@functools.lru_cache(maxsize=None)
def watch_effects() -> None:
    sys.addaudithook(forbid_effects)


def give_up(*_: Any) -> None:
    State.slow_calls += 1
    raise NoAnswer


def outcome(function: Function, arguments: Any) -> list[Any]:
    """What a call on a copy of the arguments gives, and leaves in them."""
    positional, named = copy.deepcopy(arguments)
    handler = signal.signal(signal.SIGVTALRM, give_up)
    try:
        State.forbids_effects = True
        signal.setitimer(signal.ITIMER_VIRTUAL, CALL_SECONDS)
        with contextlib.redirect_stdout(io.StringIO()):
            result = function(*positional, **named)
            if inspect.isgenerator(result):
                result = list(itertools.islice(result, MAX_ITEMS))
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        return [described(result), described((positional, named))]
    except (Exception, NoAnswer, SystemExit) as error:
        return [None, type(error).__name__]
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        State.forbids_effects = False
        signal.signal(signal.SIGVTALRM, handler)


def near_text(text: str) -> Iterator[str]:
    """Each has one letter or digit changed, so that it keeps its form."""
    places = [at for at, letter in enumerate(text) if letter.isascii() and letter.isalnum()]
    for at in places[-1:] + places[:1] + places[1 : -1 : max(1, len(places) // 4)]:
        other = chr(ord(text[at]) + (-1 if text[at] in "9zZ" else 1))
        yield text[:at] + other + text[at + 1 :]


def in_turns(sources: list[Iterator[Any]]) -> Iterator[Any]:
    ended = object()
    for round_ in itertools.zip_longest(*sources, fillvalue=ended):
        yield from (item for item in round_ if item is not ended)


def near(value: Any, hints: list[Any], depth: int = 0) -> Iterator[Any]:
    """Values that differ from it in one place."""

    def varied(parts: dict[Any, Any]) -> Iterator[dict[Any, Any]]:
        def with_other(key: Any) -> Iterator[dict[Any, Any]]:
            return ({**parts, key: other} for other in near(parts[key], hints, depth + 1))

        return in_turns([with_other(key) for key in itertools.islice(parts, MAX_ITEMS)])

    if isinstance(value, (bool, enum.Enum)) or depth > MAX_DEPTH:
        return
    if isinstance(value, (int, float, Decimal)):
        yield from (value + 1, value - 1, value * 2, value + 10)
        yield from (type(value)(hint) for hint in hints if not isinstance(hint, str))
    elif isinstance(value, str):
        yield from near_text(value)
        yield from (hint for hint in hints if isinstance(hint, str))
    elif isinstance(value, datetime.date):
        yield from (value + datetime.timedelta(days=days) for days in (1, -1, 7, 365))
    elif isinstance(value, (list, tuple)):
        yield from (like(value, list(other.values())) for other in varied(dict(enumerate(value))))
    elif type(value) is dict:
        yield from varied(value)
    elif fields_of(value):
        yield from (with_fields(value, other) for other in varied(fields_of(value)))


def compare(number: int, versions: list[Function], arguments: Any, hints: list[Any]) -> None:
    def try_both(tried: Any, is_own: bool) -> bool:
        before, after = (outcome(version, tried) for version in versions)
        # Which way a call without end is stopped is a matter of chance.
        has_no_end = all(ending in ENDLESS for _, ending in (before, after))
        differs = repr(before) != repr(after) and not has_no_end
        line = {"input": described(tried), "answer": after[0], "is_own": is_own, "differs": differs}
        report(number, json.dumps(line) + "\n")
        return differs

    if try_both(arguments, True):
        State.slow_calls = 0
        for neighbour in itertools.islice(near(arguments, hints), MAX_NEIGHBOURS):
            if State.slow_calls <= MAX_SLOW_CALLS:
                try_both(neighbour, False)


def compared(number: int, earlier: Function, hints: str) -> Decorator:
    def decorate(function: Function) -> Function:
        seen: set[str] = set()

        @functools.wraps(function)
        def wrapper(*positional: Any, **named: Any) -> Any:
            # Only the main thread can be interrupted.
            if State.is_inside or threading.current_thread() is not threading.main_thread():
                return function(*positional, **named)
            with inside():
                arguments = (positional, named)
                key = repr(described(arguments))
                if key not in seen and len(seen) < MAX_INPUTS:
                    seen.add(key)
                    watch_effects()
                    # Some arguments cannot be copied.
                    with contextlib.suppress(Exception):
                        compare(number, [earlier, function], arguments, json.loads(hints))
                return function(*positional, **named)

        return wrapper

    return decorate
