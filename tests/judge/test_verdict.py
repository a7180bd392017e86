"""The judge, on tables of attempts. Nothing is built, installed or read."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.version import Version

from compat.judge import chance
from compat.judge.attempt import (
    WHOLE,
    Absent,
    Attempt,
    Command,
    Conditions,
    CudaCompilers,
    Defect,
    Flaw,
    Installed,
    Module,
    Needs,
    Obstacle,
    Output,
    Repeat,
    Side,
    Step,
    Stubbing,
    Test,
    WheelOrigin,
)
from compat.judge.evidence import Experiment, Facts, Purpose
from compat.judge.lookups import (
    DateCompile,
    DateName,
    DateSymbol,
    Dating,
    FileInOtherReleases,
    FileLeftOut,
    MissedLibraries,
    OlderReleases,
    OtherReleases,
    PackageWithLaterRelease,
    ReleasesBetween,
    Span,
    Where,
)
from compat.judge.verdict import Judgement, judge
from compat.results.model import Blame, CellResult, Finding, Stage, Verdict

RECORD = CellResult(
    "torch-min", "torch", Version("2.0"), "3.11", "linux-x86_64", "cpu", "", Verdict.INCONCLUSIVE, log="log"
)
ANSWERS = {
    OtherReleases: Span("latest", tuple(Version(f"2.{minor}") for minor in range(1, 9))),
    DateName: Dating(Where.LATER, Version("2.4")),
    DateCompile: Dating(Where.LATER, Version("2.4")),
    DateSymbol: Dating(Where.LATER, Version("2.4")),
    FileLeftOut: None,
    PackageWithLaterRelease: False,
    FileInOtherReleases: False,
    MissedLibraries: frozenset(),
    OlderReleases: ("helper>=1",),
    ReleasesBetween: (),
}


def raised(error, step=Step.IMPORT):
    lines = ("Traceback (most recent call last):", '  File "/env/site-packages/demo/a.py", line 3, in <module>', error)
    return Output(step, lines, frozenset(["demo"]))


def compiled(error):
    return Output(Step.BUILD, (f"csrc/a.cpp:7:1: error: {error}",))


def ended(failure, reached=Stage.AUDIT, failures=(), passed=(), **seen):
    record = replace(RECORD, reached=reached)
    return Attempt(Conditions(), record, {**dict(failures), WHOLE: failure}, frozenset(passed), **seen)


def passing(failures=(), passed=(), **seen):
    return Attempt(Conditions(), replace(RECORD, reached=Stage.CHECK), dict(failures), frozenset(passed), **seen)


ODD = raised("ValueError: odd")
NO_NAME = raised("AttributeError: module 'torch' has no attribute 'newer'")
NO_MEMBER = compiled("'newer' is not a member of 'at'")
NO_NETWORK = Obstacle("network", "no route")
CRASH = Output(Step.CHECK, ("Fatal Python error: Segmentation fault",))
ONE, OTHER = Test(("pytest", "a"), "test_x.py::test_go"), Test(("pytest", "b"), "test_x.py::test_go")
ROOT = Test(("pytest", "a"), "")
CUBLAS = Stubbing(libraries=frozenset(["cublas"]))
TRIALS = "trial-here trial-there"
EXTRA = Module("demo.extra")
BARE = replace(NO_NAME, step=Step.BARE_FRAMEWORK)


def helper(version):
    return dict.fromkeys(Side, Installed({"helper": Version(version)}, for_users=frozenset(["helper"])))


NEW, OLD = helper("2"), helper("1")


def name_of(conditions):
    """Returns the row of a table that answers these conditions."""
    if conditions.trial:
        return "trial-there" if conditions.control or conditions.variation else "trial-here"
    if conditions.control:
        return conditions.control.release
    if conditions.repeat is not Repeat.NOT:
        return {Repeat.AT_ONCE: "again", Repeat.AFTER_A_PASS: "afterwards"}[conditions.repeat]
    if conditions.is_bare:
        return "bare-older" if conditions.variation else "bare"
    if conditions.variation:
        return "older"
    if conditions.limits:
        return "limited"
    if conditions.is_rebuilt:
        return "rebuilt"
    if conditions.is_on_wheels_bound:
        return "restated"
    return "first" if conditions.needs == Needs() else "supplied"


def settle(table, answers=(), **facts):
    """Returns the judgement, and the rows that the judge asked for. An absent row is like the first, or a steady trial."""
    attempts, answered, asked = [], {}, []
    while not isinstance(wanted := judge(attempts, Facts(answers=answered, **facts)), Judgement):
        if isinstance(wanted, Experiment):
            assert wanted.reason
            asked.append(name_of(wanted.conditions))
            trial = wanted.conditions.trial
            usual = passing(steady=trial.checks) if trial else table["first"]
            attempts.append(replace(table.get(asked[-1], usual), conditions=wanted.conditions))
        else:
            answered[wanted] = {**ANSWERS, **dict(answers)}[type(wanted)]
        assert len(attempts) + len(answered) < 200
    return wanted, " ".join(asked)


def summary(judgement):
    return " ".join(filter(None, [judgement.result.verdict, judgement.result.blame]))


def of_tests(failed, passed=(), **seen):
    return ended(CRASH, failures=dict.fromkeys(failed, raised("AssertionError", Step.CHECK)), passed=passed, **seen)


TABLES = {
    "a pass": ({"first": passing()}, "pass", "first"),
    "the machine's trouble": ({"first": ended(NO_NETWORK)}, "inconclusive machine", "first"),
    "a name that came later": ({"first": ended(NO_NAME)}, "fail release", "first"),
    "the framework fails alone": (
        {"first": ended(BARE, installed=NEW)}, "inconclusive machine", "first bare bare-older older",
    ),
    "the framework needs an older package": (
        {"first": ended(BARE, installed=NEW), "bare-older": passing(installed=OLD), "limited": passing()},
        "pass", "first bare bare-older limited",
    ),
    "an odd failure that goes with the release": (
        {"first": ended(ODD), "latest": passing()}, "fail release", f"first again latest {TRIALS}",
    ),
    "an odd failure on every release": ({"first": ended(ODD)}, "fail unknown", "first again latest"),
    "chance": ({"first": ended(ODD), "again": passing()}, "inconclusive machine", "first again"),
    "trouble that has passed by the time of the control": (
        {"first": ended(ODD), "latest": passing(), "trial-here": passing()},
        "inconclusive machine", "first again latest trial-here",
    ),
    "a control that passed by chance": (
        {"first": ended(ODD), "latest": passing(), "trial-there": passing()},
        "inconclusive machine", f"first again latest {TRIALS}",
    ),
    "a trial that the machine stops": (
        {"first": ended(ODD), "latest": passing(), "trial-here": ended(NO_NETWORK, None)},
        "inconclusive machine", "first again latest trial-here",
    ),
    "a project that is too old for the newest release": (
        {"first": ended(ODD), "latest": ended(raised("KeyError: other")), "2.5": passing()},
        "fail release", f"first again latest 2.5 {TRIALS}",
    ),
    "no control can tell": (
        {"first": ended(ODD), **dict.fromkeys(["latest", "2.5", "2.3"], ended(NO_NETWORK, None))},
        "fail unknown", "first again latest 2.5 2.3",
    ),
    "a control on another Python": (
        {"first": ended(ODD), "latest": replace(passing(), record=replace(passing().record, python="3.13"))},
        "inconclusive machine", f"first again latest {TRIALS}",
    ),
    "a control that only gets further": (
        {"first": ended(replace(ODD, step=Step.BUILD), Stage.TOOLCHAIN), "latest": ended(CRASH)},
        "fail release", "first again latest afterwards",
    ),
    "a newer dependency was the cause": (
        {"first": ended(ODD, installed=NEW), "older": passing(installed=OLD), "limited": passing()},
        "pass", f"first older {TRIALS} limited",
    ),
    "chance, and not the dependency": (
        {"first": ended(ODD, installed=NEW), "older": passing(installed=OLD), "trial-here": passing()},
        "inconclusive machine", "first older trial-here",
    ),
    "a test that older dependencies mend by chance, beside one that goes with the release": (
        {
            "first": of_tests([ONE, OTHER], installed=NEW), "older": of_tests([OTHER], passed=[ONE]),
            "latest": passing(passed=[OTHER]), "trial-here": passing(steady=frozenset([OTHER])),
        },
        "fail release", f"first again older trial-here latest {TRIALS}",
    ),
    "older dependencies work, and no one of them explains it": (
        {"first": ended(ODD, installed=NEW), "older": passing(installed=NEW)},
        "inconclusive machine", f"first older {TRIALS}",
    ),
    "a crash of pytest, whose root collector had passed": (
        {"first": ended(CRASH, passed=[ROOT], installed=NEW), "latest": passing(passed=[ROOT])},
        "fail release", "first older again latest afterwards",
    ),
    "a test that passes elsewhere": (
        {"first": of_tests([ONE]), "latest": passing(passed=[ONE])}, "fail release", f"first again latest {TRIALS}",
    ),
    "a test whose namesake in another check passes": (
        {"first": of_tests([OTHER], passed=[ONE])}, "fail unknown", "first again latest latest",
    ),
    "a test that fails, whose namesake passed with older dependencies": (
        {"first": of_tests([OTHER], passed=[ONE], installed=NEW), "latest": passing(passed=[ONE, OTHER])},
        "fail release", f"first again older latest {TRIALS}",
    ),
    "a module that lacks a name": ({"first": passing({EXTRA: NO_NAME})}, "fail release", "first"),
    "a module that imports elsewhere": (
        {"first": passing({EXTRA: ODD}), "latest": passing(passed=[EXTRA])},
        "fail release", f"first latest {TRIALS}",
    ),
    "a module that fails everywhere": ({"first": passing({EXTRA: ODD})}, "pass", "first latest"),
    "a module that no control gets to": (
        {"first": passing({EXTRA: ODD}), **dict.fromkeys(["latest", "2.5", "2.3"], ended(NO_NETWORK, None))},
        "inconclusive machine", "first latest 2.5 2.3",
    ),
    "a module that needs a package": ({"first": passing({EXTRA: Absent("plots", False)})}, "pass", "first"),
    "a module that needs a package on one branch": (
        {"first": passing({EXTRA: Absent("backport", True)}), "latest": passing(passed=[EXTRA])},
        "fail release", f"first latest {TRIALS}",
    ),
    "a bad kept wheel": ({"first": ended(NO_NAME, wheel=WheelOrigin.CACHE), "rebuilt": passing()}, "pass", "first rebuilt"),
    "a build job's wheel": ({"first": ended(NO_NAME, wheel=WheelOrigin.BUILD_JOB)}, "fail release", "first"),
    "a pass that called a stub": (
        {"first": passing(stubs=Stubbing(was_called=True)), "supplied": ended(NO_NAME)}, "fail release", "first supplied",
    ),
    "a failure that may be a stub's": (
        {"first": ended(raised("ImportError: a.so: undefined symbol: cublasNew"), stubs=CUBLAS), "supplied": passing()},
        "pass", "first supplied",
    ),
    "an odd failure beside stubs": ({"first": ended(ODD, stubs=CUBLAS)}, "fail unknown", "first again latest"),
    "a package that is absent beside stubs": (
        {"first": ended(raised("ModuleNotFoundError: No module named 'plots'"), stubs=CUBLAS)},
        "inconclusive machine", "first again latest",
    ),
    "a failure that is no stub's": ({"first": ended(NO_NAME, stubs=Stubbing())}, "fail release", "first"),
    "a wheel with another bound": (
        {"first": replace(passing(restates_bound=True), record=RECORD), "restated": passing()}, "pass", "first restated",
    ),
    "a host compiler that is too new": (
        {
            "first": ended(Obstacle("host-compiler-mismatch", ""), cuda=CudaCompilers("12.1", 12)),
            "supplied": passing(),
        },
        "pass", "first supplied",
    ),
    "a name that the toolkit lacks": (
        {"first": ended(compiled("'cudaNewer' was not declared in this scope")), "latest": passing()},
        "inconclusive machine", "first",
    ),
    "a stale binary": ({"first": ended(Flaw(Defect.PREBUILT_BINARY, "old.so"))}, "fail project", "first"),
    "an extension that only later releases get": (
        {"first": ended(Flaw(Defect.NO_EXTENSION, "none"), Stage.BUILD), "latest": passing()},
        "fail release", "first again latest afterwards",
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", TABLES)
def test_verdict_and_experiments(name):
    table, verdict, experiments = TABLES[name]
    judgement, asked = settle(table)
    assert (summary(judgement), asked) == (verdict, experiments)


@pytest.mark.parametrize(
    ("failure", "lookup", "where", "verdict", "history"),
    [
        (NO_NAME, DateName, Where.LATER, "fail release", "exists since 2.4"),
        (NO_NAME, DateName, Where.EARLIER, "fail release", "removed in 2.4"),
        (NO_NAME, DateName, Where.NOWHERE, "fail project", None),
        (NO_NAME, DateName, Where.UNCLEAR, "fail unknown", None),
        (NO_MEMBER, DateCompile, Where.LATER, "fail release", "exists since 2.4"),
        (NO_MEMBER, DateCompile, Where.NOWHERE, "fail project", None),
        (NO_MEMBER, DateCompile, Where.UNCLEAR, "fail unknown", None),
        (compiled("expected ';' before '}' token"), DateCompile, Where.LATER, "fail release", None),
        (compiled("expected ';' before '}' token"), DateCompile, Where.NOWHERE, "fail project", None),
    ],
)
def test_the_other_releases_correct_what_a_log_suggests(failure, lookup, where, verdict, history):
    judgement, _ = settle({"first": ended(failure, can_replay=True)}, {lookup: Dating(where, Version("2.4"))})
    assert (summary(judgement), judgement.result.history) == (verdict, history)


@pytest.mark.parametrize(("fails", "verdict"), [(True, "fail release"), (False, "pass")])
def test_an_unproved_use_goes_by_the_setting(fails, verdict):
    attempt = passing(fails_on_unproved=fails)
    attempt = replace(attempt, record=replace(attempt.record, unproved=(Finding("torch.newer", "a.py", 1),)))
    assert summary(settle({"first": attempt})[0]) == verdict


def test_a_module_that_runs_again_by_itself_does_not_make_a_checks_trouble_chance():
    first = ended(Obstacle("no-test-ran", "pytest found no test"), failures={EXTRA: ODD}, passed=[Module("demo")])
    first = replace(first, failures={**first.failures, Command(("pytest",)): first.failures[WHOLE]})
    judgement, _ = settle({"first": first, "again": passing({EXTRA: ODD})})
    assert judgement.result.cause == "no-test-ran"


def test_a_search_leaves_its_control_to_the_floor():
    judgement, asked = settle({"first": ended(ODD)}, purpose=Purpose.SEARCH)
    assert (summary(judgement), judgement.awaits_control, asked) == ("fail unknown", True, "first again")


def test_a_second_look_is_a_trial_against_the_floor():
    facts = {"purpose": Purpose.SECOND_LOOK, "passed_on": Version("2.4")}
    judgement, asked = settle({"first": ended(ODD), "trial-there": passing()}, **facts)
    assert (judgement.result.cause, asked) == ("flaky", f"first {TRIALS}")


@pytest.mark.parametrize("suspects", [1, 2, 30, 5000])
def test_chance_gets_through_a_trial_less_than_once_in_a_thousand(suspects):
    times = chance.times_for(suspects)
    worst = max(2 * rate**times * 2 * (1 - rate) ** times for rate in (n / 100 for n in range(101)))
    assert 1 / 4000 < suspects * worst < 1 / 1000


def test_without_controls_an_odd_failure_stays_unknown():
    judgement, asked = settle({"first": ended(ODD), "latest": passing()}, may_compare=False)
    assert (summary(judgement), asked) == ("fail unknown", "first")


def test_a_shared_build_that_fails_says_nothing_of_the_cells_release():
    build = replace(RECORD, verdict=Verdict.FAIL, blame=Blame.RELEASE, cause="missing-member")
    judgement, asked = settle({"first": Attempt(Conditions(), RECORD, failed_build=build)})
    assert (summary(judgement), asked) == ("fail project", "first")


ROWS = ["first", "again", "afterwards", "older", "limited", "rebuilt", "supplied", "latest", "2.5", "2.3"]
SEEN = {
    "installed": st.sampled_from([NEW, OLD]),
    "wheel": st.sampled_from([WheelOrigin.BUILD, WheelOrigin.CACHE]),
    "stubs": st.sampled_from([None, Stubbing(), Stubbing(was_called=True)]),
}
UNRECOGNISED = st.one_of(
    st.builds(passing, **SEEN),
    st.builds(ended, st.sampled_from([ODD, CRASH, NO_NETWORK]), **SEEN),
)


@given(st.fixed_dictionaries(dict.fromkeys(ROWS, UNRECOGNISED)))
def test_an_unrecognised_failure_is_the_releases_only_if_a_control_passes_and_it_then_fails_again(table):
    judgement, asked = settle(table)
    if judgement.result.blame is Blame.RELEASE:
        assert judgement.controls[-1].result.verdict is Verdict.PASS
        assert asked.endswith(TRIALS) or (asked.endswith("afterwards") and WHOLE in table["afterwards"].failures)
    if judgement.result.verdict is Verdict.PASS:
        assert WHOLE not in table[name_of(judgement.conditions)].failures
