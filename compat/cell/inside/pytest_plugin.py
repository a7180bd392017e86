"""Appends a line of JSON for each step to the file that COMPAT_TESTS names, however pytest was started.

Beside that file, another may say which tests are wanted.
"""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, Generator

import pytest

# Taken out of the environment, so that neither a worker of xdist nor a pytest that a test starts reports too.
_PATH = os.environ.pop("COMPAT_TESTS", os.devnull)
_WANTED = os.environ.pop("COMPAT_WANTED", f"{_PATH}.wanted")
_OTHERS = [name for name in os.environ.pop("PYTEST_PLUGINS", "").split(",") if name and name != __name__]
if _OTHERS:
    os.environ["PYTEST_PLUGINS"] = ",".join(_OTHERS)


def _wanted() -> tuple[set[str], bool]:
    """Returns some tests, and whether to run only those, or else all others."""
    with contextlib.suppress(OSError), open(_WANTED) as stream:
        wanted = json.load(stream)
        return set(wanted["names"]), wanted["are_the_only_ones"]
    return set(), False


_NAMES, _ARE_THE_ONLY_ONES = _wanted()


def _write(name: str, event: str, text: str = "") -> None:
    with open(_PATH, "a") as stream:
        stream.write(json.dumps({"name": name, "event": event, "text": text}) + "\n")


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


@pytest.hookimpl(hookwrapper=True)
def pytest_load_initial_conftests() -> Generator[None, Any, None]:
    _write("conftest.py", "collecting")
    outcome = yield
    if not outcome.excinfo or issubclass(outcome.excinfo[0], pytest.UsageError):
        _write("conftest.py", "collected")


def pytest_configure(config: Any) -> None:
    # An old failure must not hide the tests after it.
    config.option.maxfail = 0
    config.option.continue_on_collection_errors = True


def pytest_sessionstart() -> None:
    _write("", "begun")


def pytest_collectstart(collector: Any) -> None:
    _write(collector.nodeid, "collecting")


def pytest_collectreport(report: Any) -> None:
    event = "collected" if report.passed else report.outcome
    _write(report.nodeid, event, _traceback(report) if report.failed else "")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_setupnodes() -> None:
    """The workers collect the tests, so they have to choose among them. This process reports for them."""
    if _NAMES:
        os.environ.update(COMPAT_TESTS=os.devnull, COMPAT_WANTED=_WANTED)


@pytest.hookimpl(trylast=True)  # xdist adds a test's group to its name
def pytest_collection_modifyitems(items: list[Any]) -> None:
    items[:] = [item for item in items if (item.nodeid in _NAMES) == _ARE_THE_ONLY_ONES]


_FILES = {os.path.basename(name.partition("::")[0]) for name in _NAMES}
# Before pytest 7 this hook has another parameter.
if _ARE_THE_ONLY_ONES and all(name.endswith(".py") for name in _FILES) and hasattr(pytest, "version_tuple"):

    def pytest_ignore_collect(collection_path: Any) -> bool | None:
        """Spares importing the files that hold none of the wanted tests."""
        is_another = collection_path.suffix == ".py" and collection_path.name not in (*_FILES, "__init__.py")
        return is_another or None


def pytest_runtest_logstart(nodeid: str) -> None:
    _write(nodeid, "started")


def pytest_runtest_logreport(report: Any) -> None:
    if report.when == "call" or not report.passed:
        _write(report.nodeid, report.outcome, _traceback(report) if report.failed else "")
    if report.when == "teardown":
        _write(report.nodeid, "ended")


def pytest_sessionfinish(exitstatus: int) -> None:
    _write("", "finished", str(int(exitstatus)))


_write("", "loaded")
