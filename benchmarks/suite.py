"""A slow test suite, of which three tests fail on the floor."""

import json
import statistics
from pathlib import Path

from benchmarks.builds import by_hand, ours, prepared, torch_pins
from benchmarks.harness import IN_STEPS, REPEATS, emptied, note_steps, show

MANIFEST = """\
[build-system]
requires = ["flit-core>=3.9"]
build-backend = "flit_core.buildapi"

[project]
name = "slow"
version = "1"
description = "A package with a slow suite"
dependencies = ["{bound}"]
"""
PASSING = """\
import time
import pytest
import slow

@pytest.mark.parametrize("number", range(30))
def test_passes(number):
    time.sleep(0.1)
"""
FILES = 20
SETTINGS = 'requires = ["pytest"]\nchecks = [{ run = ["python", "-m", "pytest", "{project}/tests"] }]\n'


def with_regressions(scratch: Path, framework: str, floor: str, pins: list[str], later: list[str]) -> None:
    """`later` are expressions that are true on the newest release, and not on the floor."""
    project = scratch / "slow"
    tests = project / "tests"
    tests.mkdir(parents=True)
    (project / "pyproject.toml").write_text(MANIFEST.format(bound=f"{framework}>={floor}"))
    (project / "slow.py").write_text(f"import {framework}\n")
    for number in range(FILES):
        (tests / f"test_{number}.py").write_text(PASSING)
    failing = [f"def test_{number}():\n    assert {code}\n" for number, code in enumerate(later)]
    (tests / "test_later.py").write_text("\n".join([f"import {framework}", *failing]))
    prepared(project, framework, SETTINGS)

    def mine() -> float:
        emptied(scratch / "cache")
        done = ours(scratch, project, [*IN_STEPS, "verify", "--json"], codes=(1,))
        cell = json.JSONDecoder().raw_decode(done.output, done.output.index("{\n"))[0]["cells"][0]
        assert len(cell["regressions"]) == len(later), done.output
        note_steps(f"The suite, on {framework}", done)
        return done.seconds

    def baseline() -> float:
        check = ["-m", "pytest", str(tests)]
        return by_hand(scratch, project, [*pins, "flit-core", "pytest"], "slow", codes=(1,), check=check).seconds

    mine(), baseline()  # these fill uv's cache
    sides = [[side() for side in (mine, baseline)] for _ in range(REPEATS)]
    seconds = map(statistics.median, zip(*sides, strict=True))
    show(f"A 60-second suite with three regressions, on {framework}", *seconds, at_most=1.5)


def torch_suite(scratch: Path) -> None:
    later = ["torch.compiler.set_stance", "torch.ones(2).mtia", "torch.ones(1).to(torch.float8_e8m0fnu).numel()"]
    with_regressions(scratch, "torch", "2.4", torch_pins("2.4.0"), later)


def jax_suite(scratch: Path) -> None:
    later = ["jax.nn.identity", "jax.config.jax_threefry_partitionable", "jax.sharding.get_abstract_mesh"]
    with_regressions(scratch, "jax", "0.4.38", ["jax==0.4.38"], later)
