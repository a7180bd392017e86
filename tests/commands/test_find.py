import signal

from hypothesis import given, settings
from hypothesis import strategies as st
from support import wheels
from support.project import COMPAT, HOLDS, wait_for

from compat.commands.find import strategy
from compat.results.model import Outcome

PASSED, FAILED, UNSURE = Outcome.PASSED, Outcome.FAILED, Outcome.INCONCLUSIVE


def walked(truth, visible, start, patches=()):
    built, expected = [], []

    def build(index):
        built.append(index)
        return truth[index]

    def screen(index):
        return truth[index] is FAILED and index in visible

    walk = strategy.Walk(range(len(truth)), build, screen, patches.__contains__, expected.extend)
    walk.run(start)
    assert set(expected) <= set(range(len(truth)))
    assert len(built) == len(set(built))
    return *strategy.answer(walk.known, len(truth)), built


@settings(max_examples=1000)
@given(
    st.lists(st.sampled_from([PASSED, FAILED, FAILED, UNSURE]), min_size=1, max_size=25),
    st.sets(st.integers(0, 25)),
    st.sets(st.integers(0, 25)),
    st.data(),
)
def test_with_holes_and_inconclusive_releases_the_answer_rests_on_evidence(truth, visible, patches, data):
    floor, settled, built = walked(truth, visible, data.draw(st.integers(0, len(truth) - 1)), patches)
    if floor is None:
        assert PASSED not in truth
        assert settled == (UNSURE not in truth)
    else:
        assert truth[floor] is PASSED
        assert floor in built
        assert settled == (floor == 0 or truth[floor - 1] is FAILED)


@given(st.integers(0, 60), st.integers(1, 60), st.booleans())
def test_a_plain_floor_is_found_in_few_builds(failing, passing, screens):
    floor, settled, built = walked([FAILED] * failing + [PASSED] * passing, range(99) if screens else (), 0)
    assert (floor, settled) == (failing, True)
    assert len(built) <= (2 if screens else 13)


@given(st.integers(1, 40), st.integers(1, 40), st.sets(st.integers(1, 80)))
def test_patches_cost_one_more_build_only_where_one_is_the_floor(failing, passing, patches):
    floor, settled, built = walked([FAILED] * failing + [PASSED] * passing, range(99), 0, patches)
    assert (floor, settled) == (failing, True)
    assert built == [floor] or (floor in patches and len(built) == 2)


def outcomes(run):
    return {tried["version"]: tried["outcome"] for tried in run.framework["search"]["releases"]}


def test_headers_narrow_it_to_two_builds_and_fix_takes_the_result(project):
    run = project.native("fakefw::newer()").compat("find", "fakefw", "--json")
    assert (run.code, run.framework["verified"], run.framework["drift"]) == (1, "1.2.0", "stale"), run
    assert [cell["version"] for cell in run.json["cells"]] == ["1.0.0", "1.2.0"]
    assert (outcomes(run)["1.1.1"], outcomes(run)["2.0.0"]) == ("screened", "not-tried")
    assert project.compat("fix").code == 0
    assert '"fakefw>=1.2.0"' in project.read("pyproject.toml")
    assert project.compat("fix").code == 0
    assert project.verify().summary == HOLDS


def test_a_build_that_adapts_to_the_release_is_not_judged_by_headers(project):
    before = "modules[0].define_macros = [('CALL', 'newer' if fakefw.size == 1 else 'base')]"
    run = project.native("fakefw::CALL()", before=before).compat("find", "fakefw", "--json")
    assert run.framework["verified"] == "1.1.0", run


def test_flags_from_above_do_not_rule_out_a_release_below(project):
    before = "modules[0].define_macros = [('NEWER', '1')] * hasattr(fakefw, 'newer')"
    project.native("\n#ifdef NEWER\nfakefw::newer() +\n#endif\n1", before=before)
    project.write({"demo/unused.py": "import fakefw.mesh"})
    project.write(
        {
            "setup.py": project.read("setup.py").replace(
                "setup(", "os.path.exists('demo/unused.py') and os.remove('demo/unused.py')\nsetup("
            )
        }
    )
    run = project.compat("find", "fakefw", "--json")
    assert (run.framework["at_least"], run.framework["verified"], run.code) == ("1.2.0", "1.0.0", 0), run


def test_a_header_lost_from_the_cache_rules_nothing_out(project, own_cache):
    project.native("fakefw::newer()").compat("find", "fakefw")
    for header in own_cache.glob("releases/fakefw/headers-*/fakefw/include/fakefw/api.h"):
        if "VERSION 120" in header.read_text():
            header.write_text("namespace fakefw {}")
    run = project.compat("find", "fakefw", "--json")
    assert (run.framework["verified"], outcomes(run)["1.3.0"]) == ("1.2.0", "not-tried"), run


def test_the_scan_is_only_a_hint_and_the_report_says_why(project):
    project.pure(before="import os; os.remove('demo/unused.py')")
    run = project.write({"demo/unused.py": "import fakefw.mesh"}).compat("find", "fakefw", "--json")
    assert (run.code, run.framework["at_least"], run.framework["verified"]) == (0, "1.2.0", "1.0.0"), run
    assert "`compat scan` wants fakefw 1.2.0" in project.compat("report").out


def test_an_inconclusive_release_leaves_the_floor_open(project, published):
    wheels.wheel(published, "fakefw", "1.1.5", {"fakefw/__init__.py": "raise OSError('damaged')"})
    run = project.pure("from fakefw import newer").compat("find", "fakefw", "--json")
    assert (outcomes(run)["1.1.5"], run.framework["search"]["settled"]) == ("inconclusive", False)
    assert project.compat("fix").code == 2


def test_nothing_passes(project):
    run = (
        project.native("1 +")
        .write({"matrix.toml": 'on-drift = "warn"\n[framework.fakefw]'})
        .compat("find", "fakefw", "--json")
    )
    assert (run.code, run.framework["drift"], len(run.json["cells"])) == (1, "broken", 2), run


def test_below_and_all(project):
    project.pure("import fakefw\nassert fakefw.__version__ not in ('1.0.0', '1.3.0')", ["fakefw>=1.2"])
    run = project.compat("find", "fakefw", "--below")
    assert (run.code, "1.1.0 passes too" in run.out) == (0, True), run
    run = project.compat("find", "fakefw", "--all", "--json")
    assert outcomes(run) == {"1.2.0": "passed", "1.3.0": "failed", "2.0.0": "passed"}
    assert run.framework["drift"] == "ceiling"


def test_an_interrupted_search_resumes(project, tmp_path):
    log = tmp_path / "tried"
    check = f"echo {{version}} >> {log}; [ {{version}} != 1.0.0 ] && ( mkdir {tmp_path}/once && sleep 60; true )"
    project.pure().matrix(f'checks = [{{ run = ["sh", "-c", "{check}"] }}]')
    with project.start(COMPAT, "find", "fakefw") as child:
        wait_for((tmp_path / "once").exists)
        child.send_signal(signal.SIGKILL)
    assert project.compat("find", "fakefw", "--json").framework["verified"] == "1.1.0"
    # A failure and its repeat; the pass, cut short and whole; the last look at the failure, and its trials.
    assert log.read_text().split() == ["1.0.0"] * 2 + ["1.1.0"] * 2 + ["1.0.0"] * 7 + ["1.1.0"] * 6
