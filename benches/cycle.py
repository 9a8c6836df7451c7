"""What `finish` costs over a plain full run, when the test side has not changed."""

import tarfile
import tempfile
from pathlib import Path
from statistics import median

from harness import TOOLS, milliseconds, row, serve, spread

with tempfile.TemporaryDirectory() as scratch:
    with tarfile.open(TOOLS / "projects/toolz-1.2.0.tar.gz") as archive:
        archive.extractall(scratch, filter="data")
    root = Path(scratch, "toolz-1.2.0")
    source = root / "toolz/itertoolz.py"
    plain, finish = [], []
    with serve(root) as server:
        for number in range(20):
            server.call("test_cycle", "open", action="start", kind="refactor")
            source.write_text(f"{source.read_text()}\nROUND = {number}\n")
            server.call("run_tests", "green")
            finish.append(milliseconds(lambda: server.call("test_cycle", "green", action="finish")))
            plain.append(milliseconds(lambda: server.call("run_tests", "green")))
    extra = median(first - second for first, second in zip(finish, plain, strict=True))
    outcome = f"{extra:+.0f} ms by pairs, {median(finish) / median(plain):.2f} times"
    row("Finish, toolz", spread(finish), f"run_tests: {spread(plain)}", outcome)
