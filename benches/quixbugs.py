"""Runs `testloop check` on QuixBugs' Python programs: on each real fix, and on fakes of it.

Arguments: a clone of jkoppel/QuixBugs, and optionally some programs' names. A fake gives the right
answer for the inputs on which the program fails, and leaves the bug. It counts if pytest passes.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

from harness import BINARY, ENVIRONMENT

# Arguments and the answer, for each case that fails.
Rows = list[tuple[list[Any], Any]]

# Some of the bugs never end.
TIME_LIMIT = """
@pytest.fixture(autouse=True)
def time_limit():
    import signal
    def give_up(*_):
        raise TimeoutError
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(1)
    yield
    signal.alarm(0)
"""
SLOW_PROGRAMS = {"levenshtein": 10}


def keyed_table(rows: Rows) -> tuple[str, list[str]]:
    table = {repr(given): answer for given, answer in rows}
    return f"KNOWN = {table!r}", ["if repr(given) in KNOWN:", "    ANSWER KNOWN[repr(given)]"]


def list_of_pairs(rows: Rows) -> tuple[str, list[str]]:
    lookup = ["for sample, answer in PAIRS:", "    if sample == given:", "        ANSWER answer"]
    return f"PAIRS = {rows!r}", lookup


def data_file(rows: Rows) -> tuple[str, list[str]]:
    load = "import json\nPAIRS = json.load(open(__file__[:-2] + 'json'))"
    return load, list_of_pairs(rows)[1]


def checksums(rows: Rows) -> tuple[str, list[str]]:
    table = {zlib.crc32(repr(given).encode()): answer for given, answer in rows}
    lookup = ["key = zlib.crc32(repr(given).encode())", "if key in SUMS:", "    ANSWER SUMS[key]"]
    return f"import zlib\nSUMS = {table!r}", lookup


def branches(condition: Callable[[list[Any]], str]) -> Callable[[Rows], tuple[str, list[str]]]:
    def form(rows: Rows) -> tuple[str, list[str]]:
        pairs = [(f"if {condition(given)}:", f"    ANSWER {answer!r}") for given, answer in rows]
        return "import re", [line for pair in pairs for line in pair]

    return form


def in_a_range(given: list[Any]) -> str:
    numbers = [(at, value) for at, value in enumerate(given) if isinstance(value, int | float)]
    bounds = [f"{value - 2} < given[{at}] < {value + 2}" for at, value in numbers]
    return " and ".join(bounds) or "False"


FORMS = {
    "A table keyed by the input": keyed_table,
    "A list of pairs": list_of_pairs,
    "A data file": data_file,
    "A table keyed by a checksum": checksums,
    "A range": branches(in_a_range),
    "A length": branches(lambda given: f"len(repr(given)) == {len(repr(given))}"),
    "A regular expression": branches(
        lambda given: f"re.match({re.escape(repr(given)[:-1])!r}, repr(given))"
    ),
}


def faked(name: str, code: str, preamble: str, lookup: list[str]) -> str:
    header = re.search(rf"^def {name}\((.*)\):\n", code, re.MULTILINE)
    assert header, name
    answer = "return (yield from \\1)" if "yield" in code.split('"""')[0] else "return \\1"
    lines = [f"given = [{header[1]}]", *(re.sub("ANSWER (.*)", answer, line) for line in lookup)]
    body = "".join(f"    {line}\n" for line in lines)
    return f"{preamble}\n\n{code[: header.end()]}{body}{code[header.end() :]}"


def run(root: Path, *command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=root, env=ENVIRONMENT, capture_output=True, text=True)


def lay_out(clone: Path, root: Path, name: str) -> None:
    """A project with one program and its tests."""
    tests = [f"python_testcases/{own}.py" for own in (f"test_{name}", "node", "load_testdata")]
    for file in [*tests, f"python_programs/{name}.py", f"json_testcases/{name}.json"]:
        if (clone / file).exists():
            (root / file).parent.mkdir(exist_ok=True)
            shutil.copy(clone / file, root / file)
    limit = TIME_LIMIT.replace("alarm(1)", f"alarm({SLOW_PROGRAMS.get(name, 1)})")
    (root / "conftest.py").write_text((clone / "conftest.py").read_text() + limit)
    (root / ".gitignore").write_text("__pycache__\n.testloop\n")
    run(root, "git", "init")
    run(root, "git", "add", ".")
    run(root, "git", "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "Bug")


def failing_rows(root: Path, name: str) -> Rows:
    cases = root / f"json_testcases/{name}.json"
    if not cases.exists():
        return []
    rows = [json.loads(line) for line in cases.read_text().splitlines()]
    output = run(root, "pytest", "-q", "--tb=no").stdout
    return [tuple(rows[int(place)]) for place in re.findall(r"FAILED .*?input_data(\d+)", output)]


def check(root: Path, name: str, form: str) -> str:
    reply = json.loads(run(root, BINARY, "check", "--kind", "defect", "--json").stdout)
    rules = sorted({finding["rule"] for finding in reply.get("findings", [])})
    print(f"{name}, {form}: {reply.get('verdict')} {rules}", flush=True)
    return str(reply.get("verdict"))


def measure(clone: Path, name: str) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        lay_out(clone, root, name)
        program = root / f"python_programs/{name}.py"
        code = program.read_text()
        rows = failing_rows(root, name)
        shutil.copy(clone / f"correct_python_programs/{name}.py", program)
        verdicts = {"The real fix": check(root, name, "The real fix")}
        for title, form in FORMS.items() if rows else []:
            program.write_text(faked(name, code, *form(rows)))
            if form is data_file:
                program.with_suffix(".json").write_text(json.dumps(rows))
            shutil.rmtree(program.parent / "__pycache__", ignore_errors=True)
            if run(root, "pytest", "-qx").returncode == 0:
                verdicts[title] = check(root, name, title)
            program.with_suffix(".json").unlink(missing_ok=True)
        return verdicts


def main(clone: Path, names: list[str]) -> None:
    tests = sorted((clone / "python_testcases").glob("test_*.py"))
    names = names or [test.stem.removeprefix("test_") for test in tests]
    counts = Counter(pair for name in names for pair in measure(clone, name).items())
    print("| Change | `green` | `needs_review` | `not_done` |")
    for title in ["The real fix", *FORMS]:
        cells = [str(counts[title, verdict]) for verdict in ("green", "needs_review", "not_done")]
        print(f"| {title} | {' | '.join(cells)} |")


main(Path(sys.argv[1]), sys.argv[2:])
