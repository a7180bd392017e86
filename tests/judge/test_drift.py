"""Drift and merging, as a table and as properties."""

import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from packaging.version import Version

from compat.judge import drift, merging
from compat.report import pages, words
from compat.results.model import (
    RULES,
    Blame,
    CellResult,
    Drift,
    Exit,
    FrameworkResult,
    Outcome,
    Role,
    Search,
    Tried,
    Verdict,
)

ENDS = {
    "pass": (Verdict.PASS, None),
    "release": (Verdict.FAIL, Blame.RELEASE),
    "project": (Verdict.FAIL, Blame.PROJECT),
    "machine": (Verdict.INCONCLUSIVE, Blame.MACHINE),
    "skip": (Verdict.SKIPPED, None),
}


def cell(end, version="1", role=Role.MIN, arch="cpu", platform="linux-x86_64", python="3.11", floor="1", **more):
    verdict, blame = ENDS[end]
    label = role if role in (Role.MIN, Role.LATEST) else version
    name, known = f"fw-{label}-{platform}-{arch}", {"floor": Version(floor), "declared": floor, "rules": RULES, **more}
    return CellResult(
        name, "fw", Version(version), python, platform, arch, "r", verdict, blame=blame, role=role, **known
    )


def report(*cells, declared="1", on_drift="fail", **known):
    return drift.conclude("sha256:a", {"fw": FrameworkResult(declared, **known)}, cells, on_drift)


def outcome(merged):
    found = merged.frameworks["fw"]
    return found.drift, found.verified and str(found.verified), drift.exit_code(merged)


def broken(ended=5.0, **lane):
    failed = cell("project", role=Role.SEARCH, ended=ended, **lane)
    return report(failed, search=Search(None, True, (Tried(Version("1"), Outcome.FAILED),), (failed.lane,), ended))


ARM = "linux-aarch64"
TABLE = {
    "a pass": ([cell("pass")], "holds", "1", 0),
    "a failure": ([cell("release")], "stale", None, 1),
    "the project's fault": ([cell("project")], "unknown", None, 1),
    "the machine's": ([cell("machine")], "unknown", None, 3),
    "all skipped": ([cell("skip")], "unknown", None, 3),
    "one arch skipped": ([cell("pass"), cell("skip", arch="sm_70")], "holds", "1", 0),
    "one arch fails": ([cell("pass"), cell("release", arch="sm_70")], "stale", None, 1),
    "a higher pass": ([cell("pass", "2", Role.NAMED)], "untested", "2", 1),
    "a failure above a pass": ([cell("pass"), cell("release", "2", Role.NAMED)], "ceiling", "1", 1),
    "the newest fails": ([cell("release", "3", Role.LATEST)], "ceiling", None, 1),
    "a failure below a pass": ([cell("release"), cell("pass", "2", Role.NAMED)], "stale", "2", 1),
    "another Python fails": ([cell("pass"), cell("release", python="3.10")], "stale", None, 1),
    "another toolkit fails": ([cell("pass", toolchain="c++; nvcc 12.4"), cell("release", toolchain="c++; nvcc 12.8")], "stale", None, 1),
    "other settings fail": ([cell("pass", settings="a"), cell("project", settings="b")], "unknown", None, 1),
    "other settings cannot tell": ([cell("pass", settings="a"), cell("machine", settings="b")], "unknown", None, 3),
    "the same cell fails once": ([cell("pass"), cell("release")], "stale", None, 1),
    "the same cell could not tell once": ([cell("pass"), cell("machine", python=None)], "holds", "1", 0),
    "another platform's own floor fails": ([cell("pass"), cell("release", "2", platform=ARM, floor="2")], "stale", None, 1),
    "another platform fails higher up": ([cell("pass"), cell("release", "2", Role.NAMED, platform=ARM)], "stale", None, 1),
    "each Python holds at its own floor": ([cell("pass", asked_python="3.11"), cell("pass", "2", python="3.13", asked_python="3.13", floor="2")], "holds", "1", 0),
    "a lane is skipped on the floor that is found": (
        [cell("release", role=Role.SEARCH, arch="sm_70"), cell("pass", "2", Role.SEARCH), cell("skip", "2", Role.SEARCH, "sm_70")], "stale", "2", 1,
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", TABLE)
def test_drift_of_results_that_arrive_in_either_order(name):
    cells, *expected = TABLE[name]
    for order in (cells, cells[::-1]):
        assert list(outcome(merging.merge([report(one) for one in order]))) == expected


@pytest.mark.parametrize(
    ("search", "passed", "expected"),
    [
        (broken(), cell("pass", ended=9.0), (Drift.HOLDS, "1", Exit.OK)),
        (broken(), cell("pass", ended=1.0), (Drift.BROKEN, None, Exit.FAILED)),
        (broken(arch="sm_70"), cell("pass", ended=9.0), (Drift.BROKEN, None, Exit.FAILED)),
        (broken(asked_python="3.10", python="3.10"), cell("pass", ended=9.0), (Drift.BROKEN, None, Exit.FAILED)),
    ],
    ids=["a later pass", "an earlier pass", "another arch", "another Python"],
)
def test_a_broken_search_lasts_until_its_lanes_pass(search, passed, expected):
    assert (
        outcome(merging.merge([search, report(passed)])) == outcome(merging.merge([report(passed), search])) == expected
    )


CELLS = st.builds(
    cell,
    st.sampled_from(sorted(ENDS)),
    st.sampled_from("123"),
    st.sampled_from([Role.MIN, Role.NAMED, Role.LATEST]),
    st.sampled_from(["cpu", "sm_70"]),
    st.sampled_from(["linux-x86_64", ARM]),
    st.sampled_from(["3.10", "3.11"]),
    st.sampled_from("12"),
    toolchain=st.sampled_from([None, "c++; nvcc 12.4", "c++; nvcc 12.8"]),
    settings=st.sampled_from("ab"),
    ended=st.sampled_from([1.0, 9.0]),
)
REPORTS = st.builds(report, CELLS, declared=st.sampled_from("12"), on_drift=st.sampled_from(["fail", "warn"]))


@settings(max_examples=300)
@given(st.lists(REPORTS | st.just(broken()), min_size=1, max_size=6), st.integers())
def test_order_and_repeats_change_nothing_and_no_failure_is_lost(reports, seed):
    merged = merging.merge(reports)
    again = merging.merge(random.Random(seed).sample(reports * 2, len(reports) * 2))
    assert (again.frameworks, set(again.cells)) == (merged.frameworks, set(merged.cells))
    assert outcome(merging.merge([merged])) == outcome(merged)

    def identity(one):
        return one.id, one.version, one.python, one.toolkit, one.settings, one.verdict, one.blame

    failures = [
        one for part in reports for one in part.cells if one.verdict is Verdict.FAIL and one.role is not Role.SEARCH
    ]
    assert set(map(identity, failures)) <= set(map(identity, merged.cells))
    if failures and merged.on_drift == "fail":
        assert drift.exit_code(merged) is Exit.FAILED
    assert len(set(words.titles(merged).values())) == len(merged.cells)
    assert sum(map(len, pages.grid(merged, "fw").rows.values())) == len(merged.cells)


def test_a_caveat_takes_holds_away():
    doubted = merging.merge([replace(report(cell("pass")), caveats=("why",))])
    assert (outcome(doubted), words.headline(doubted)) == ((Drift.UNKNOWN, "1", Exit.INCONCLUSIVE), "Could not tell")


def reported(*cells):
    return drift.conclude("source", {"fw": FrameworkResult("1")}, cells, "fail")


def test_an_earlier_compats_pass_vouches_for_nothing():
    merged = merging.merge([reported(cell("pass", rules=0))])
    assert (merged.frameworks["fw"].drift, drift.exit_code(merged), len(merged.cells)) == (Drift.UNKNOWN, 3, 1)


def test_an_earlier_compats_failure_yields_to_a_new_run_of_its_lane_only():
    old = reported(cell("release", rules=0), cell("release", "1", Role.SEARCH, rules=0))
    for arch, expected in (("cpu", Drift.HOLDS), ("sm_80", Drift.STALE)):
        new = reported(cell("pass", arch=arch, log="log"))
        assert {merging.merge(order).frameworks["fw"].drift for order in ([old, new], [new, old])} == {expected}
