"""Whether a failure is the one that the base has."""

import pytest

from compat.judge import inherited
from compat.judge.attempt import Attempt, Command, Conditions, Module, Obstacle, Output, Repeat, Step, Test
from compat.judge.evidence import Evidence, Facts
from compat.results.model import CellResult, Verdict

RECORD = CellResult("c", "minifw", None, None, "linux-x86_64", "cpu", "r", Verdict.INCONCLUSIVE)
CHECK, MODULE = Command(("smoke",)), Module("demo.a")


def raised(code, error="AssertionError", function="<module>", line=1):
    return f'Traceback (most recent call last):\n  File "/a/b.py", line {line}, in {function}\n    {code}\n{error}\n'


def failing(check, text, repeat=Repeat.NOT):
    failure = Output(Step.CHECK, tuple(text.splitlines())) if isinstance(text, str) else text
    return Attempt(Conditions(repeat=repeat), RECORD, {check: failure})


A, B = (raised("x()", "AssertionError: no", name) for name in ("test_a", "test_b"))


@pytest.mark.parametrize(
    ("check", "before", "after", "is_known"),
    [
        (CHECK, raised("assert a()"), raised("assert a()", line=9), True),
        (CHECK, raised("assert b()"), raised("assert a()"), False),
        (CHECK, f"{A}FAILED (failures=1)", f"{B}FAILED (failures=1)", False),
        (CHECK, f"{A}{B}FAILED (failures=2)", f"{B}FAILED (failures=1)", True),
        (MODULE, raised("assert size >= 1"), raised("assert size >= 3"), False),
        (MODULE, raised("f(x)", "ValueError: off by 0.0123"), raised("f(y)", "ValueError: off by 0.0125"), True),
        (MODULE, raised("f()", "ValueError: needs 2.2"), raised("f()", "ValueError: needs 2.6"), False),
        (CHECK, Obstacle("timeout", "too long"), Obstacle("timeout", "too long"), False),
    ],
)
def test_the_same_way(check, before, after, is_known):
    assert bool(inherited.of(failing(check, after), failing(check, before), ())) == is_known


@pytest.mark.parametrize(("again", "is_known"), [("job 9f3e-77", True), ("job 41ab-c2", False)])
def test_numbers_may_differ_only_if_they_do_from_run_to_run(again, is_known):
    test = Test(("pytest",), "t.py::a")
    before, after = (failing(test, raised("f()", f"ValueError: {text}")) for text in ("job 07cd-e1", "job 41ab-c2"))
    evidence = Evidence([after, failing(test, raised("f()", f"ValueError: {again}"), Repeat.AT_ONCE)], Facts())
    assert bool(inherited.of(after, before, inherited.unsteady(after, before, evidence))) == is_known
