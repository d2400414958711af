from collections import Counter


def pytest_terminal_summary(terminalreporter):
    """The figure that inlet-loading(7) gives."""
    totals = Counter()
    for report in terminalreporter.getreports("passed") + terminalreporter.getreports("failed"):
        totals.update({name: count for name, count in report.user_properties if name.startswith("points")})
    if totals:
        terminalreporter.write_line(f"the sweep: {totals['points']} points, {totals['points failed']} failed")
