"""Imports two very large JUnit reports, beside junitparser reading the same files."""

import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from harness import interleave, row, run, serve, spread

PEER = """
import sys
from junitparser import JUnitXml
assert sum(case.is_passed for suite in JUnitXml.fromfile(sys.argv[1]) for case in suite) > 0
"""


def many_cases(path: Path) -> None:
    with path.open("w") as file:
        file.write("<testsuites>")
        for suite in range(1000):
            file.write(f'<testsuite name="s{suite}">')
            for number in range(999):
                file.write(f'<testcase classname="shop.C{suite}" name="t{number}" time="0.01"/>\n')
            file.write('<testcase name="last"><failure message="no"/></testcase></testsuite>')
        file.write("</testsuites>")


def one_flood(path: Path) -> None:
    with path.open("w") as file:
        file.write('<testsuites><testsuite><testcase name="a"><system-out>')
        file.writelines("x" * 99 + "\n" for _ in range(5_000_000))
        file.write("</system-out></testcase></testsuite></testsuites>")


def measure(name: str, root: Path, expected: str) -> None:
    with serve(root) as server:
        try:
            ours, peer = interleave(
                3,
                lambda: server.call("classify_result", expected, report="report.xml"),
                lambda: run([sys.executable, "-c", PEER, "report.xml"], root),
            )
        except subprocess.CalledProcessError:
            sys.exit(f"junitparser could not read {name}")
        peak = server.mebibytes("VmHWM")
    outcome = f"{median(peer) / median(ours):.1f} times faster; peak {peak:.0f} MiB"
    row(f"Import, {name}", spread(ours), f"junitparser: {spread(peer)}", outcome)


for label, write, text in [
    ("1,000,000 cases", many_cases, "1000 failed, 999000 passed"),
    ("a 500 MB output node", one_flood, "1 passed"),
]:
    with tempfile.TemporaryDirectory() as scratch:
        write(Path(scratch, "report.xml"))
        measure(label, Path(scratch), text)
