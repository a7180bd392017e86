"""Results as values.

The field names here are the keys of the result format. Add to them; rename nothing.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from enum import Enum, IntEnum

from packaging.version import Version

from compat.results.key import Lane

FORMAT = 1
RULES = 2
"""Raise it when the same project can get another verdict. Results under earlier rules vouch for nothing."""


class Word(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class Verdict(Word):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    SKIPPED = "skipped"


WORST_FIRST = (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS)


class Blame(Word):
    RELEASE = "release"
    PROJECT = "project"
    UNKNOWN = "unknown"
    MACHINE = "machine"


class Drift(Word):
    HOLDS = "holds"
    UNTESTED = "untested"
    UNDECLARED = "undeclared"
    CONDITIONAL = "conditional"
    STALE = "stale"
    CEILING = "ceiling"
    BROKEN = "broken"
    UNKNOWN = "unknown"


class Stage(Word):
    RESOLVE = "resolve"
    ENVIRONMENT = "environment"
    TOOLCHAIN = "toolchain"
    BUILD = "build"
    AUDIT = "audit"
    CHECK = "check"


class Role(Word):
    MIN = "min"
    NAMED = "named"
    SEARCH = "search"
    INSTALLED = "installed"
    LATEST = "latest"
    CONTROL = "control"


class Outcome(Word):
    """What a search knows about one release."""

    PASSED = "passed"
    FAILED = "failed"
    SCREENED = "screened"
    INCONCLUSIVE = "inconclusive"
    UNINSTALLABLE = "uninstallable"
    NOT_TRIED = "not-tried"


class Cause(Word):
    """The causes that steer the code. The others, most of them in judge/logs/rules.toml, are only shown."""

    UNRECOGNISED = "unrecognised"
    CHECK_FAILED = "check-failed"
    UNPROVED = "unproved"
    SKIP = "skip"
    UNCHANGED = "unchanged"
    SCAN_FAILED = "scan-failed"
    NO_HANDOVER = "no-wheel-handed-over"
    OTHER_PLATFORM = "other-platform"
    MISSING_RESULT = "missing-result"
    NETWORK = "network"
    DISK_FULL = "disk-full"
    READ_ONLY = "read-only"
    SYSTEM_ERROR = "system-error"
    OUT_OF_MEMORY = "out-of-memory"
    TIMEOUT = "timeout"
    NO_WHEEL = "no-wheel"
    HOST_COMPILER_MISMATCH = "host-compiler-mismatch"
    MISSING_TOOL = "missing-tool"
    MISSING_LIBRARY = "missing-library"
    MISSING_SYSTEM_HEADER = "missing-system-header"
    FLAKY = "flaky"
    NO_STUBS = "no-stubs"
    OTHER_PYTHON = "other-python"
    BROKEN_INSTALL = "broken-install"
    BROKEN_TEST_TOOL = "broken-test-tool"
    MISSING_PACKAGE = "missing-package"
    COMPANION_MISMATCH = "companion-mismatch"
    COMPANION_TOO_NEW = "companion-too-new"
    MISSING_NAME = "missing-name"
    MISSING_MODULE = "missing-module"
    MISSING_ATTRIBUTE = "missing-attribute"
    MISSING_HEADER = "missing-header"
    MISSING_MEMBER = "missing-member"
    MISSING_SYMBOL = "missing-symbol"
    MISSING_ARGUMENT = "missing-argument"
    MISSING_OPTION = "missing-option"
    REMOVED_API = "removed-api"
    CXX_STANDARD = "cxx-standard"
    SYNTAX_ERROR = "syntax-error"
    VERSION_ASSERT = "version-assert"
    PYTHON_TOO_NEW = "python-too-new"
    UNDEFINED_SYMBOL = "undefined-symbol"
    CXX11_ABI_MISMATCH = "cxx11-abi-mismatch"
    UNSUPPORTED_GPU_ARCH = "unsupported-gpu-arch"


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    USAGE = 2
    INCONCLUSIVE = 3


@dataclass(frozen=True)
class Place:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True)
class Diagnosis:
    blame: Blame
    cause: str
    subject: str | None = None
    error: str = ""
    """The line that matters."""
    remedy: str = ""
    place: Place | None = None
    excerpt: str = ""
    history: str | None = None
    """ "exists since X" or "removed in X"."""
    since: Version | None = None
    wants_control: bool = False
    """A pass on another release would move the blame to this one."""
    queries: tuple[str, ...] = ()
    """The calls that may be meant, as `scan` would ask a release about them."""


@dataclass(frozen=True)
class CheckResult:
    run: tuple[str, ...]
    verdict: Verdict
    reason: str | None = None
    passed: int | None = None
    failed: int | None = None
    skipped: int | None = None
    """How many tests, for a check that runs pytest."""
    failed_tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class FailedImport:
    module: str
    error: str


@dataclass(frozen=True)
class OtherCause:
    """Tests, modules or commands of a cell that fail alike, and not as its `cause` says."""

    names: tuple[str, ...]
    cause: str
    error: str
    place: Place | None = None
    history: str | None = None
    is_regression: bool = False
    """Whether they pass on another release."""


@dataclass(frozen=True)
class Finding:
    """A use of a name or a header that some releases lack."""

    name: str
    file: str
    line: int
    since: Version | None = None
    removed: Version | None = None
    column: int = 1
    fails_from: Version | None = None
    """The first release that it fails on, if a guard keeps out some of those that lack it."""

    def as_known(self) -> "Known":
        return Known("use", self.name, self.file, self.line)


@dataclass(frozen=True)
class Added:
    """A finding that a change brings, with what its author can do about it."""

    use: Finding
    floor: Version
    """The release that it was held against."""
    code: str
    is_edited: bool
    """False if the change only leads the release to a line that was there."""
    drops: int = 0
    """How many of the admitted releases a bound that covers it would leave out."""
    guard: str | None = None
    guard_like: Place | None = None
    """Where the project has such a guard already."""
    admitted_by: Place | None = None
    """The bound, if the change has widened that to a release which lacks it."""


@dataclass(frozen=True)
class DeadGuard:
    """A test of the release that has one value on every release from a floor up."""

    file: str
    line: int
    column: int
    code: str
    value: bool
    """For a skip, whether it applies. For a `try`, whether its body gets through."""
    stays: str | None = None
    """Why `fix --guards` leaves it."""


@dataclass(frozen=True)
class Known:
    """What fails at the base of a change too."""

    kind: str
    """`use`, `module`, `kernel`, `test`, `check`, `cell`, `install` or `drift`."""
    name: str
    file: str | None = None
    line: int | None = None
    error: str | None = None


class SinceBase(Word):
    """How a cell that fails the run compares with the same cell at the base."""

    NEW = "new"
    KNOWN = "known"
    UNCLEAR = "unclear"


@dataclass(frozen=True)
class Dependency:
    """A package, and its two neighbouring releases between which a cell's outcome changes."""

    name: str
    works: Version
    fails: Version

    @property
    def is_lower_bound(self) -> bool:
        return self.works > self.fails

    def allows(self, release: Version) -> bool:
        return release >= self.works if self.is_lower_bound else release < self.fails

    @property
    def requirement(self) -> str:
        """What keeps the failing releases out."""
        if self.is_lower_bound:
            return f"{self.name}>={self.works.public}"
        return f"{self.name}<{self.fails.public}"


@dataclass(frozen=True)
class InstallProblem:
    """Why a plain install does not work, though the cell did."""

    error: str
    remedy: str


@dataclass(frozen=True)
class Acknowledged:
    """A floor above the declared one, which the maintainers accept for now."""

    floor: Version
    reason: str
    until: str | None = None
    """Its last day, as in 2027-04-30."""
    has_ended: bool = False

    def on(self, day: str) -> "Acknowledged":
        return replace(self, has_ended=self.until is not None and self.until < day)


@dataclass(frozen=True)
class CompilerCache:
    hits: int
    misses: int
    bypassed: tuple[str, ...] = ()


@dataclass(frozen=True)
class GivenWheel:
    name: str
    digest: str


@dataclass(frozen=True)
class CellResult:
    id: str
    framework: str
    version: Version | None
    python: str | None
    platform: str
    arch: str
    runner: str | tuple[str, ...]
    verdict: Verdict
    reached: Stage | None = None
    archs_built: tuple[str, ...] = ()
    blame: Blame | None = None
    cause: str | None = None
    subject: str | None = None
    role: Role = Role.MIN
    gpu_job: bool = False
    floor: Version | None = None
    """The lowest release that the declared bound admits."""
    admitted: bool = True
    """Whether the declared bound admits `version`."""
    error: str | None = None
    remedy: str | None = None
    place: Place | None = None
    history: str | None = None
    since: Version | None = None
    excerpt: str | None = None
    log: str | None = None
    rerun: str | None = None
    reproduce: str | None = None
    """The `compat run` line that leads to its failure."""
    notes: tuple[str, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    lifted: tuple[str, ...] = ()
    """Only results under the first rules, whose packages were of the release's day, have any."""
    toolchain: str | None = None
    jobs: int | None = None
    compiled: int = 0
    sccache: CompilerCache | None = None
    wheel_reused: bool = False
    ran_on_gpu: bool = False
    peak_memory: int | None = None
    seconds: float = 0.0
    rehearsed: bool = False
    """It failed on the release's headers, and the release was not installed."""
    declared: str | None = None
    """The floor as it is declared for this cell's Python and platform."""
    asked_python: str | None = None
    asked_toolkit: str | None = None
    settings: str | None = None
    """A digest of the settings that can decide a verdict."""
    ended: float = 0.0
    """Seconds since 1970."""
    uninstallable: tuple[Version, ...] = ()
    """The admitted releases below this one, if nobody can install any of them."""
    failed_imports: tuple[FailedImport, ...] = ()
    regressions: tuple[str, ...] = ()
    """The tests and modules that fail here and pass on another release."""
    other_causes: tuple[OtherCause, ...] = ()
    is_partial: bool = False
    """Whether it is a control that ran only what had failed."""
    unproved: tuple[Finding, ...] = ()
    silenced: int = 0
    trusted: int = 0
    """These two count the other uses that the release lacks: by the user's wish, and behind unread version tests."""
    lean: bool = False
    """Whether stubs, which nothing called, stood for NVIDIA libraries that only the framework needs."""
    wheel: GivenWheel | None = None
    """The file that was tested as it was given."""
    built_with: Version | None = None
    """The release that the wheel was built on, under `build-with`."""
    users_get_bound: bool = True
    """False if the declared bound is not in the wheel's metadata, as one on the build alone is not."""
    dependencies: tuple[Dependency, ...] = ()
    install_problems: tuple[InstallProblem, ...] = ()
    lowest: bool = False
    """Whether the project's dependencies were at their own lower bounds."""
    acknowledged: Acknowledged | None = None
    base: str | None = None
    """The commit that `--base` led to."""
    since_base: SinceBase | None = None
    added: tuple[Added, ...] = ()
    known: tuple[Known, ...] = ()
    mended: int = 0
    rules: int = 0
    """The `RULES` of the compat that made it."""

    @property
    def lane(self) -> Lane:
        wheel = self.wheel.name if self.wheel else None
        return Lane(self.platform, self.arch, self.asked_python, self.asked_toolkit, self.gpu_job, wheel)

    @property
    def toolkit(self) -> str | None:
        """The nvcc or hipcc that was used, with its version."""
        return next((part for part in (self.toolchain or "").split("; ") if part.startswith(("nvcc", "hipcc"))), None)

    @property
    def is_proof(self) -> bool:
        """Whether its pass can verify a floor."""
        return self.role in (Role.MIN, Role.NAMED, Role.SEARCH)

    def diagnosed(self, diagnosis: Diagnosis) -> "CellResult":
        return replace(
            self,
            verdict=Verdict.INCONCLUSIVE if diagnosis.blame is Blame.MACHINE else Verdict.FAIL,
            blame=diagnosis.blame,
            cause=diagnosis.cause,
            subject=diagnosis.subject,
            error=diagnosis.error or None,
            remedy=diagnosis.remedy or None,
            place=diagnosis.place,
            history=diagnosis.history,
            since=diagnosis.since,
            excerpt=diagnosis.excerpt or None,
        )

    def could_not_tell(self, cause: str, error: str, remedy: str, subject: str | None = None) -> "CellResult":
        """Returns the result of a cell that never ran, and so has no attempt to be judged."""
        return self.diagnosed(Diagnosis(Blame.MACHINE, cause, subject, error, remedy))

    def noting(self, *notes: str) -> "CellResult":
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))


@dataclass(frozen=True)
class DeclaredAt:
    file: str
    line: int
    bound: str
    kind: str
    package: str | None = None
    extra: str | None = None
    marker: str | None = None
    computed: bool = False


@dataclass(frozen=True)
class MarkedFloor:
    """The floor that markers give to some of the Pythons and platforms which the project supports."""

    floor: str
    applies_to: str
    file: str
    line: int


@dataclass(frozen=True)
class Tried:
    version: Version
    outcome: Outcome
    evidence: str | None = None


@dataclass(frozen=True)
class Search:
    floor: Version | None
    settled: bool
    """No inconclusive release leaves the answer open."""
    releases: tuple[Tried, ...]
    lanes: tuple[Lane, ...] = ()
    """Those that it covered. Empty in a file that does not say, which stands for all."""
    ended: float = 0.0
    highest: Version | None = None
    """The highest release that passed, if that was sought."""
    imports_from: Version | None = None
    """The lowest release on which the package imports, if that is below `floor`."""

    @property
    def is_broken(self) -> bool:
        return self.floor is None and self.settled

    def covers(self, cell: CellResult) -> bool:
        return not self.lanes or cell.lane in self.lanes


@dataclass(frozen=True)
class FloorChoice:
    """A minor release as a floor."""

    release: Version
    """Its lowest that the bound admits."""
    date: str | None
    age_in_days: int | None
    pythons: tuple[str, ...]
    lacks: int | None
    """How many unguarded uses. They are not sought above the cap."""
    guards: int
    lines: int
    """These two would go under this floor."""
    verdicts: dict[str, Verdict] = field(default_factory=dict)
    may_be_dropped: bool | None = None
    """None without a support policy."""
    dropped_from: str | None = None
    is_above_cap: bool = False


@dataclass(frozen=True)
class FrameworkResult:
    declared: str | None
    verified: Version | None = None
    at_least: Version | None = None
    drift: Drift = Drift.UNKNOWN
    declarations: tuple[DeclaredAt, ...] = ()
    releases: tuple[Version, ...] = ()
    search: Search | None = None
    other_searches: tuple[Search, ...] = ()
    """Those of other lanes. `search` is the one with the worst outcome."""
    untested_floors: tuple[MarkedFloor, ...] = ()
    unproved: tuple[Finding, ...] = ()
    """The unguarded uses of what the lowest release that imports lacks."""
    silenced: int = 0
    trusted: int = 0
    """These two are the most of any cell."""
    floor_shown: bool = False
    """Whether the results show that `verified` is the floor, and not merely a release that passes."""
    dependencies: tuple[Dependency, ...] = ()
    acknowledged: tuple[Acknowledged, ...] = ()
    base: str | None = None
    added: tuple[Added, ...] = ()
    known: tuple[Known, ...] = ()
    mended: int = 0
    """These four are of its cells, and of a pipeline's scan."""
    failing_guards: tuple[DeadGuard, ...] = ()
    """Those that fail a pipeline's scan."""
    above_cap: tuple[Version, ...] = ()
    """The newer releases that the bound rules out."""
    floors: tuple[FloorChoice, ...] = ()
    """Worked out when a report is shown, and never stored."""

    @property
    def searches(self) -> tuple[Search, ...]:
        return (self.search, *self.other_searches) if self.search else ()

    def with_searches(self, searches: Iterable[Search]) -> "FrameworkResult":
        def severity(one: Search) -> tuple[bool, bool, Version, str]:
            return one.is_broken, not one.settled, one.floor or Version("0"), repr(one)

        ordered = sorted(set(searches), key=severity, reverse=True)
        return replace(self, search=next(iter(ordered), None), other_searches=tuple(ordered[1:]))


@dataclass(frozen=True)
class About:
    name: str | None = None
    version: str | None = None
    commit: str | None = None
    is_edited: bool = False
    """Whether the source differs from that commit."""
    date: str | None = None
    """When the last cell ended."""


@dataclass(frozen=True)
class Report:
    format: int
    source: str
    frameworks: dict[str, FrameworkResult]
    cells: tuple[CellResult, ...] = field(default_factory=tuple)
    on_drift: str = "fail"
    caveats: tuple[str, ...] = ()
    """Why these results cannot vouch for the project as it is now."""
    untested_wheels: tuple[str, ...] = ()
    """Those that were given and cannot be installed here, each with the reason."""
    about: About | None = None

    def cells_of(self, framework: str) -> list[CellResult]:
        return [cell for cell in self.cells if cell.framework == framework]
