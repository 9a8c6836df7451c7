"""Each edit of tests/data/traps turns a green project red, in a way that a selection could miss."""

import subprocess
import tomllib

import pytest
from labelled import DATA, TOOLS, apply_step, cli, parameters, read_expected, scratch_project

TRAPS = {file.stem: tomllib.loads(file.read_text()) for file in sorted(DATA.glob("traps/*.toml"))}
EXPECTED = read_expected("traps")
QUICK = set(sorted(TRAPS)[::25])
COMMIT = (
    "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm start"
)


@pytest.mark.quick
def test_each_trap_has_an_expected_verdict_and_each_miss_a_note():
    assert EXPECTED.keys() == TRAPS.keys()
    assert all((row["affected"] == "green") == bool(row["note"]) for row in EXPECTED.values())


@pytest.mark.parametrize("name", parameters(TRAPS, QUICK))
def test_trap(name, record_property):
    trap = TRAPS[name]
    with scratch_project() as root:
        apply_step(root, trap)
        if trap["runner"] in ("pytest", "unittest"):
            (root / ".venv").symlink_to(TOOLS / "python-3.12")
        subprocess.run(["sh", "-c", COMMIT], cwd=root, check=True)
        assert cli(root, "test")["verdict"] == "green"
        cli(root, "cycle", "start", "--goal", "tidy up", "--kind", "refactor")

        apply_step(root, {"files": trap.get("edit", {}), "delete": trap.get("deleted", [])})
        selected = cli(root, "test", "--affected", variables=trap.get("env"))
        closed = cli(root, "cycle", "finish", variables=trap.get("env"))

    was_narrowed = selected["counts"]["reused"] > 0
    record_property("trap", ["a selection" if was_narrowed else "everything", selected["verdict"]])
    assert closed["verdict"] == "not_done"
    assert selected["verdict"] == EXPECTED[name]["affected"], selected["notes"]
