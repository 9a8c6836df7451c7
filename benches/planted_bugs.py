"""Plants bugs at random in a real project, and counts those that `affected` and `finish` catch.

Arguments: those of affected.py, and how many bugs. A bug is one changed operator or value, on any
line, that makes the bare suite fail. Each starts from the same record of a green run.
"""

from __future__ import annotations

import random
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator

from harness import Server, serve
from real_project import RealProject

SWAPS = [
    (r" (==|===) ", " != "),
    (r" (!=|!==) ", " == "),
    (r" (<|<=) ", " > "),
    (r" (>|>=) ", " < "),
    (r" \+ ", " - "),
    (r" - ", " + "),
    (r" and ", " or "),
    (r" or ", " and "),
    (r" && ", " || "),
    (r" is not ", " is "),
    (r"\bif not ", "if "),
    (r"\bTrue\b", "False"),
    (r"\bFalse\b", "True"),
    (r"(?<=[ (\[])([0-9])\b", r"1\1"),
    (r"""(?<=[ (\[]["'])(\w+)(?=["'])""", r"\1x"),
]
# Prose has the same words as code, and none of these signs.
IS_CODE = re.compile(r"^\s*(?![#*/>:\s])(?=.*[=(\[]|.*[:,;]$|return )")
MAX_LINES_PER_FILE = 400
# A bug may be an endless loop. A call that still runs after this long has not said green.
PATIENCE_SECONDS = 40
PASSING = {"green", "needs_review"}

root, sources, wanted = sys.argv[1:]
project = RealProject(root, sources)
state = project.root / ".testloop/state"


def mutants() -> Iterator[tuple[str, int, list[str]]]:
    """A file, a line's number and the new lines. Long files are mostly tables, and count less."""
    chance = random.Random(1)
    texts = {
        file: (project.root / file).read_text().splitlines(True) for file in project.source_files()
    }
    weights = [min(len(lines), MAX_LINES_PER_FILE) for lines in texts.values()]
    tried = set()
    while True:
        [file] = chance.choices(list(texts), weights)
        lines = list(texts[file])
        index = chance.randrange(len(lines))
        pattern, replacement = chance.choice(SWAPS)
        lines[index], count = re.subn(pattern, replacement, lines[index], count=1)
        if count and IS_CODE.match(lines[index]) and (file, index) not in tried:
            tried.add((file, index))
            yield file, index + 1, lines


def verdict_of(server: Server, tool: str, **arguments: object) -> str:
    reply = server.call(tool, "", format="json", wait_seconds=PATIENCE_SECONDS, **arguments)
    return str(reply["verdict"])


def verdicts(saved_state: str) -> tuple[str, str]:
    """Each from a server of its own, whose end stops what is still running."""
    shutil.rmtree(state)
    shutil.copytree(saved_state, state)
    with serve(project.root) as server:
        selected = verdict_of(server, "run_tests", affected=True, fail_fast=True)
    with serve(project.root) as server:
        return selected, verdict_of(server, "test_cycle", action="finish")


counts: Counter[str] = Counter()
with tempfile.TemporaryDirectory() as saved:
    shutil.rmtree(state, ignore_errors=True)
    with serve(project.root) as first:
        first.call(
            "test_cycle", "open", action="start", goal="tidy up", kind="refactor", wait_seconds=600
        )
    shutil.copytree(state, saved, dirs_exist_ok=True)
    for source, line, mutant in mutants():
        with project.replaced(source, mutant):
            selected, finished = verdicts(saved)
            is_harmless = not PASSING.isdisjoint([selected, finished]) and project.run_bare()
        if is_harmless:
            counts["changes that no test notices"] += 1
            counts["false alarms"] += not PASSING.issuperset([selected, finished])
        else:
            counts["bugs"] += 1
            counts["caught by affected"] += selected not in PASSING
            counts["false greens at the close"] += finished in PASSING
        kind = "harmless" if is_harmless else "bug"
        print(kind, selected, finished, f"{source}:{line}", mutant[line - 1].strip(), flush=True)
        if counts["bugs"] == int(wanted):
            break
with serve(project.root) as last:
    last.call("test_cycle", "", action="discard", reason="The bugs are counted.")
print(dict(counts))
