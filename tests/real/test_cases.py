"""`scan` and `explain` on small inputs, against the real releases. Nothing is installed."""

from pathlib import Path

import pytest

from compat.system.tomlfile import tomllib

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())
LOGS = Path(__file__).parents[1] / "logs"
DATED = {
    name: expected
    for name, expected in tomllib.loads((LOGS / "expected.toml").read_text()).items()
    if expected.keys() & {"since", "removed"}
}


@pytest.mark.parametrize("name", CASES)
def test_scan(online, name):
    case = CASES[name]
    run = online.manifest(case["dependencies"], build=["setuptools"]).write(case["files"]).compat("scan", "--json")
    scan = run.json["frameworks"][case["framework"]]
    found = [
        (where, one["name"], one["since"], one["removed"])
        for where in ("missing", "removed", "in_functions")
        for one in scan[where]
    ]
    if "list" in case:
        assert (case["list"], case["name"], case.get("since"), case.get("removed")) in found
    else:
        assert (found, scan["at_least"]) == ([], None)
    assert run.code == ("list" in case)


@pytest.mark.parametrize("name", DATED)
def test_explain(online, name):
    found = online.compat("explain", "--json", LOGS / name).json
    expected = {key: value for key, value in DATED[name].items() if key != "after"}
    assert {key: found[key] for key in expected} == expected
