"""One run of a pipeline: the cells that it plans, and their results put back together."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from compat.commands.ci import checkout
from compat.judge import drift, merging
from compat.matrix import bounds, plan
from compat.matrix.cells import Cell, Planner
from compat.matrix.config import Labels, Matrix, values
from compat.project import tree
from compat.results.archs import Target
from compat.results.model import Cause, CellResult, Exit, FrameworkResult, Report, Role, SinceBase, Verdict
from compat.results.scan import Scan
from compat.system.errors import UsageError

_NOT_RUN = (Cause.UNCHANGED, Cause.SCAN_FAILED)
_HOSTED = re.compile(r"(ubuntu|windows|macos)-(latest|slim|\d[\d.]*)(-arm|-intel|-x?large)?|saas-[\w-]+")


@dataclass(frozen=True)
class Request:
    """What starts a run. All but the tier is typed into a manual run's form, and is text until parsed here."""

    tier: str = "pr"
    framework: str = ""
    version: str = ""
    toolkit: str = ""
    archs: str = ""
    fork: str = ""
    """ "true" for a pull request from another repository."""
    base: str = ""
    """The commit that a pull request or a push starts from."""

    @classmethod
    def of(cls, env: Mapping[str, str]) -> "Request":
        given = {name: env.get(f"COMPAT_{name.upper()}", "").strip() for name in cls.__dataclass_fields__}
        return cls(**{name: value for name, value in given.items() if value})

    def cells(self, matrix: Matrix) -> list[Cell]:
        try:
            values.one_of(*values.TIERS).parse(self.tier)
            archs = [Target.parse([word]) for word in re.split(r"[,;\s]+", self.archs) if word]
            version = values.parse_version(self.version) if self.version else None
            changes = dict.fromkeys(("cuda", "rocm"), values.parse_toolkit(self.toolkit)) if self.toolkit else {}
        except ValueError as error:
            raise UsageError(f"the run's inputs: {error}") from None
        selection = plan.Selection(self.framework.split(), archs, version, Role.MIN, self.tier, changes)
        cells = list(map(self._as_allowed, plan.of_pipeline(matrix, selection)))
        left_out = {cell.id for cell in cells if cell.settings.skip}
        return [cell for cell in cells if not (cell.gpu_job and _before(cell.id) in left_out)]

    def _as_allowed(self, cell: Cell) -> Cell:
        planner = cell.planner
        if self.fork != "true" or cell.settings.skip:
            return cell
        if is_closed_to_forks(cell.runner, planner.matrix):
            reason = "a fork's pull request does not reach self-hosted runners; see `forks-on-self-hosted`"
        elif cell.settings.container_setup.password_secret:
            reason = "a fork's pull request does not get the secret that pulls this container"
        else:
            return cell
        return Planner(planner.matrix, planner.tier, {**planner.changes, "skip": reason}).cell(cell.key, cell.role)


def is_closed_to_forks(runner: Labels, matrix: Matrix) -> bool:
    """Returns True for any but the services' standard runners, since a label does not say whose machine it is."""
    labels = [runner] if isinstance(runner, str) else runner
    return not (matrix.ci.forks_on_self_hosted or all(map(_HOSTED.fullmatch, labels)))


def _before(gpu_job: str) -> str:
    """Returns the id of the cell that a GPU job follows."""
    return gpu_job.removesuffix("-gpu")


@dataclass(frozen=True)
class Plan:
    request: Request
    expected: Report
    """The report if no job left a result."""
    has_submodules: bool = False
    """The plan job fetches none, so only the cells' jobs then see the whole source."""
    commit: str | None = None
    base: str | None = None
    """The merge base, whose failures do not count."""

    def cells(self, matrix: Matrix) -> list[Cell]:
        """Returns those that are to run."""
        if any(cell.cause in _NOT_RUN for cell in self.expected.cells):
            return []
        return [cell for cell in self.request.cells(matrix) if not cell.settings.skip]

    def source_here(self, matrix: Matrix) -> str | None:
        """Returns the digest of the planned commit if that is checked out, whatever `setup` has done to the files."""
        if not self.commit or checkout.commit_of(matrix) != self.commit:
            return None
        if self.has_submodules:
            return tree.digest_of(matrix.path, matrix.projects, [checkout.repository_of(matrix)])
        return self.expected.source


def make(matrix: Matrix, request: Request, base: str | None = None) -> Plan:
    cells = request.cells(matrix)
    names = dict.fromkeys(cell.framework.name for cell in cells)
    frameworks = {name: bounds.summary(bounds.bound(matrix, name), matrix.root) for name in names}
    expected = list(map(Cell.missing, cells))
    if request.tier == "pr" and checkout.is_untouched(matrix, base or request.base):
        expected = _not_run(cells, Cause.UNCHANGED, "no file that `paths` names has changed")
    report = drift.conclude(tree.digest_of(matrix.path, matrix.projects), frameworks, expected, matrix.on_drift)
    return Plan(request, report, bool(checkout.submodules_of(matrix)), checkout.commit_of(matrix), base)


def with_scans(planned: Plan, matrix: Matrix, scans: Mapping[str, tuple[FrameworkResult, Scan]]) -> Plan:
    """Returns the plan with what the change adds and inherits. If that fails the run, nothing is built."""
    expected = planned.expected
    frameworks = dict(expected.frameworks)
    for name, (summary, scan) in scans.items():
        if name in frameworks or scan.added:  # a partner has no cell
            known = tuple(use.as_known() for use in scan.known)
            frameworks[name] = replace(
                summary,
                base=scan.base,
                added=scan.added,
                known=known,
                mended=scan.mended,
                failing_guards=scan.failing_guards,
            )
    report = drift.conclude(expected.source, frameworks, expected.cells, expected.on_drift)
    if drift.exit_code(report) is Exit.FAILED:
        cells = _not_run(planned.request.cells(matrix), Cause.SCAN_FAILED, "the scan has failed")
        report = drift.conclude(expected.source, frameworks, cells, expected.on_drift)
    return replace(planned, expected=report)


def _not_run(cells: Sequence[Cell], cause: Cause, why: str) -> list[CellResult]:
    return [replace(cell.blank(), verdict=Verdict.SKIPPED, cause=cause, error=why) for cell in cells]


def merge(planned: Plan, reports: Sequence[Report]) -> Report:
    source = reports[0].source if reports and planned.has_submodules else planned.expected.source
    merged = merging.merge([replace(planned.expected, source=source, cells=()), *reports])
    order = {cell.id: number for number, cell in enumerate(planned.expected.cells)}
    ended = {cell.id for cell in merged.cells}
    cells = [*merged.cells, *(cell for cell in planned.expected.cells if cell.id not in ended)]
    cells.sort(key=lambda cell: order.get(cell.id, len(order)))
    return drift.conclude(merged.source, merged.frameworks, _as_planned(cells), merged.on_drift)


def _as_planned(cells: Sequence[CellResult]) -> Iterator[CellResult]:
    passed = {cell.id for cell in cells if cell.verdict is Verdict.PASS}
    known = {cell.id for cell in cells if cell.since_base is SinceBase.KNOWN}
    for cell in cells:
        had_a_wheel = _before(cell.id) in passed or (_before(cell.id) in known and cell.cause != Cause.NO_HANDOVER)
        if cell.cause == Cause.OTHER_PLATFORM:
            yield cell.could_not_tell("wrong-runner", cell.error or "", "Correct `runner`.")
        elif cell.gpu_job and cell.cause not in _NOT_RUN and not had_a_wheel:
            yield replace(cell, verdict=Verdict.SKIPPED, blame=None, cause=Cause.SKIP, error="its build did not pass")
        else:
            yield cell


def builder(cell: Cell) -> Cell:
    """Returns the cell whose job builds the wheel for this one."""
    lane = replace(cell.key.lane, gpu_job=False)
    if cell.settings.build_with and cell.wants_newest:
        return cell.on(Role.MIN, Role.MIN, lane)
    return cell.planner.cell(replace(cell.key, lane=lane), cell.role)


def minutes(cell: Cell) -> int:
    """Returns a job's time limit: that of the cell, its second try, and its control or its base."""
    return int(cell.settings.timeout * 3 // 60) + 15


def slot(cell: Cell) -> str:
    """Returns the cell's id in the matrix, whatever version a manual run gives it."""
    return replace(cell.key, release=Role.MIN).id if cell.role is Role.NAMED else cell.id


def label(cell: Cell, declared: str | None) -> str:
    """Returns a name for artifacts and caches. It holds release, toolkit and arch, so that no two runs share one."""
    release = "latest" if cell.wants_newest else cell.release or f"min{cell.settings.floor or declared or ''}"
    toolkit = cell.settings.rocm if cell.target.is_rocm else cell.settings.cuda
    name = f"{cell.framework.name}-{release}-{toolkit or 'auto'}-{cell.platform}-{cell.target}{cell.key.axes}"
    return re.sub(r"[^\w.-]", "_", name.replace("+", "p"), flags=re.ASCII)
