"""Appends a line of JSON for each test to the file that COMPAT_TESTS names, however pytest was started."""

from __future__ import annotations

import json
import os
from typing import Any

# Taken out of the environment, so that neither a worker of xdist nor a pytest that a test starts reports too.
_PATH = os.environ.pop("COMPAT_TESTS", os.devnull)
_OTHERS = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != __name__]
if _OTHERS:
    os.environ["PYTEST_PLUGINS"] = ",".join(_OTHERS)


def _write(name: str, outcome: str, text: str = "") -> None:
    with open(_PATH, "a") as stream:
        stream.write(json.dumps({"name": name, "outcome": outcome, "text": text}) + "\n")


def _traceback(report: Any) -> str:
    """Returns the failure as Python would print it, without what the test logged on its way."""
    crash = getattr(report.longrepr, "reprcrash", None)
    entries = getattr(getattr(report.longrepr, "reprtraceback", None), "reprentries", ())
    places = [entry.reprfileloc for entry in entries if getattr(entry, "reprfileloc", None)]
    if not crash:
        return str(report.longrepr)
    frames = [f'  File "{os.path.abspath(place.path)}", line {place.lineno}' for place in [*places, crash]]
    message = f"AssertionError: {crash.message}" if crash.message.startswith("assert") else crash.message
    return "\n".join(["Traceback (most recent call last):", *frames, message])


def pytest_collectreport(report: Any) -> None:
    outcome = "collected" if report.passed else report.outcome
    _write(report.nodeid, outcome, _traceback(report) if report.failed else "")


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        _write(report.nodeid, report.outcome, _traceback(report) if report.failed else "")


def pytest_sessionfinish(exitstatus: int) -> None:
    _write("", "finished", str(int(exitstatus)))
