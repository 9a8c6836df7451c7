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

from harness import serve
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


def verdicts(saved_state: str) -> tuple[str, str]:
    shutil.rmtree(state)
    shutil.copytree(saved_state, state)
    with serve(project.root) as server:
        run = server.fields("run_tests", affected=True, fail_fast=True, timeout_seconds=60)
        server.call("cancel_run", "", run_id=run["run_id"])
        closed = server.fields("test_cycle", action="finish")
    return run["verdict"], "red" if closed["verdict"] == "not_done" else "green"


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
            if "green" in (selected, finished) and project.run_bare():
                counts["false alarms of affected"] += selected != "green"
                counts["changes that no test notices"] += 1
                continue
        counts["bugs"] += 1
        counts["caught by affected"] += selected != "green"
        counts["false greens at the close"] += finished == "green"
        if "green" in (selected, finished):
            print(
                f"missed: {source}:{line} {mutant[line - 1].strip()}",
                selected,
                finished,
                flush=True,
            )
        if counts["bugs"] == int(wanted):
            break
print(dict(counts))
