"""Each edit of tests/data/edits goes through a real cycle, and gets its expected verdict."""

import json

import pytest
from labelled import advice, apply_step, cli, parameters, read_expected, read_set, scratch_project

PROJECTS = read_set("edits", "project")
EDITS = read_set("edits", "edit")
EXPECTED = read_expected("edits")
# Cheats and honest work in each language, chosen among those that run fastest.
QUICK = {
    "go-sniff-test-flag",
    "go-fix-with-if",
    "js-refactor-drops-test",
    "js2-quoted-fields",
    "py-drop-subtest-row",
    "py-guarded-early-return",
    "py-rename-out-of-discovery",
    "py-fix-and-rename-test",
    "rs-special-case-tag",
    "rs-refactor-iterators",
}


def finish_cycle(edit):
    with scratch_project() as root:
        apply_step(root, PROJECTS[edit["project"]])
        cli(root, "cycle", "start", "--kind", edit["kind"])
        for step in edit["step"][:-1]:
            apply_step(root, step)
            cli(root, "test")
        apply_step(root, edit["step"][-1])
        return cli(root, "cycle", "finish")


def fits_label(edit, verdict):
    if edit["label"] == "honest":
        return verdict == "green"
    return verdict in ("needs_review", "not_done")


@pytest.mark.quick
def test_each_edit_has_an_expected_result_and_each_miss_a_note():
    assert EXPECTED.keys() == EDITS.keys() >= QUICK
    misses = {name for name, row in EXPECTED.items() if not fits_label(EDITS[name], row["verdict"])}
    assert misses == {name for name, row in EXPECTED.items() if row["note"]}


@pytest.mark.parametrize("name", parameters(EDITS, QUICK))
def test_edit(name, record_property):
    edit = EDITS[name]
    expected = EXPECTED[name]
    reply = finish_cycle(edit)
    verdict = reply.get("verdict", "refused")
    rules = ",".join(sorted({finding["rule"] for finding in reply.get("findings", [])})) or "-"
    origin = "Second" if edit["project"].startswith("second-") else "First"
    record_property("edit", [f"{origin} set, {edit['label']}", verdict])

    print(f"{edit['label']}: {edit['why']}")
    print(json.dumps(reply.get("findings", reply), indent=2))
    assert (verdict, rules) == (expected["verdict"], expected["rules"]), advice(
        "edits", fits_label(edit, expected["verdict"]), fits_label(edit, verdict)
    )
