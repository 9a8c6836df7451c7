"""Each planted fault of tests/data/failures really runs, and gets its expected class."""

import json
import shutil

import pytest
from labelled import advice, apply_step, cli, parameters, read_expected, read_set, scratch_project

CASES = read_set("failures", "case")
EXPECTED = read_expected("failures")
# One of each class, in all four languages.
QUICK = {"go-tally", "py-catalog", "rs-parity", "js-sessions", "py-contacts", "js-links"}


def classify(case):
    """The classified red cases of the last step."""
    with scratch_project() as root:
        state = root.parent / "state"
        variables = {"CASE_STATE": str(state), "GOPROXY": "off", "CARGO_NET_OFFLINE": "true"}
        for step in case["step"]:
            if step.get("reset_state"):
                shutil.rmtree(state, ignore_errors=True)
            state.mkdir(exist_ok=True)
            apply_step(root, step)
            cli(root, "test", "--timeout-seconds", "60", variables=variables | step.get("env", {}))
        return cli(root, "classify").get("cases", [])


def overall_class(red_cases, label):
    """The label if every red case got it, and otherwise the first other class."""
    classes = [red["class"] for red in red_cases] or ["none"]
    return next((found for found in classes if found != label), label)


@pytest.mark.quick
def test_each_failure_has_an_expected_class_and_each_miss_a_note():
    assert EXPECTED.keys() == CASES.keys()
    assert {CASES[name]["class"] for name in QUICK} == {case["class"] for case in CASES.values()}
    misses = {name for name, row in EXPECTED.items() if row["class"] != CASES[name]["class"]}
    assert misses == {name for name, row in EXPECTED.items() if row["note"]}


@pytest.mark.parametrize("name", parameters(CASES, QUICK))
def test_failure(name, record_property):
    case = CASES[name]
    label = case["class"]
    expected = EXPECTED[name]["class"]
    red_cases = classify(case)
    found = overall_class(red_cases, label)
    record_property("failure", [label, found])

    print(f"{label}: {case['why']}")
    print(json.dumps(red_cases, indent=2))
    assert found == expected, advice("failures", expected == label, found == label)
