"""Prints a table of the results of each labelled set."""

from collections import Counter

VERDICTS = ["green", "needs_review", "not_done", "refused"]
CLASSES = ["real_defect", "flake", "test_bug", "infra", "stale_dep", "config_drift"]


def count_results(reporter, kind):
    """How often each pair of a label and a result was recorded, by passing and failing tests."""
    reports = reporter.getreports("passed") + reporter.getreports("failed")
    properties = [recorded for report in reports for recorded in report.user_properties]
    return Counter(tuple(pair) for name, pair in properties if name == kind)


def write_table(reporter, corner, rows, columns, counts):
    reporter.write_line(f"\n| {corner} | {' | '.join(columns)} |")
    for row in rows:
        cells = " | ".join(str(counts[row, column]) for column in columns)
        reporter.write_line(f"| {row} | {cells} |")


def pytest_terminal_summary(terminalreporter, config):
    # The sample is too small to give figures.
    if config.getoption("markexpr") == "quick":
        return
    if edits := count_results(terminalreporter, "edit"):
        groups = sorted({group for group, _ in edits})
        write_table(terminalreporter, "Edits", groups, VERDICTS, edits)
    if traps := count_results(terminalreporter, "trap"):
        rows = ["a selection", "everything"]
        write_table(terminalreporter, "`affected` ran", rows, ["red", "error", "green"], traps)
    if failures := count_results(terminalreporter, "failure"):
        write_table(terminalreporter, "Label", CLASSES, [*CLASSES, "none"], failures)
        right = sum(failures[label, label] for label in CLASSES)
        terminalreporter.write_line(f"Right: {right} of {failures.total()}")
