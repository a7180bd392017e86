"""What one run of a cell's stages saw. Nothing here says whose fault it is."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto

from packaging.version import Version

from compat.results.model import CellResult, Dependency


class Side(Enum):
    """A plain install gives each of these packages of its own."""

    BUILD = "build"
    RUN = "run"


class Owner(Enum):
    """Who has to see to it that a package's release is one that works."""

    FRAMEWORK = "framework"
    """Whoever has the release working has done so."""
    PROJECT = "project"
    COMPAT = "compat"
    """No user gets the package: it is there for the cell's own build or checks."""


@dataclass(frozen=True)
class Limit:
    """Keeps out those releases of a package that have been shown to fail."""

    dependency: Dependency
    side: Side
    owner: Owner


@dataclass(frozen=True)
class Variation:
    """Other versions than a plain install gives, as requirements."""

    side: Side
    held: tuple[str, ...] = ()
    down_to: tuple[str, ...] = ()
    """Each of these gets the lowest release that it can."""


@dataclass(frozen=True)
class Installed:
    """The packages on one side of an attempt."""

    versions: Mapping[str, Version]
    """Of those that an experiment may change."""
    for_framework: frozenset[str] = frozenset()
    for_users: frozenset[str] = frozenset()
    """Those that a plain install brings."""


class Repeat(Enum):
    """When an attempt is made again with nothing changed."""

    NOT = auto()
    AT_ONCE = auto()
    AFTER_A_PASS = auto()


@dataclass(frozen=True)
class Needs:
    """What a project's cells turned out to need beyond what its files show."""

    libraries: frozenset[str] = frozenset()
    """The NVIDIA libraries that it compiles against."""
    real: frozenset[str] = frozenset()
    """Those that it loads, for which no stub will do."""
    calls_libraries: bool = False
    """Whether it has called a stub, so that all must be real."""
    full_installs: frozenset[Version] = frozenset()
    """The releases on which a stub may have caused a failure."""
    newest_gcc: frozenset[tuple[str, int]] = frozenset()
    """Each nvcc that fails with a later g++, though it claims to take one."""

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            libraries=self.libraries | other.libraries,
            real=self.real | other.real,
            calls_libraries=self.calls_libraries or other.calls_libraries,
            full_installs=self.full_installs | other.full_installs,
            newest_gcc=self.newest_gcc | other.newest_gcc,
        )

    def gcc_for(self, nvcc: str) -> int | None:
        """Returns the newest g++ that this nvcc may have, or None if no build has shown a limit."""
        return min((major for version, major in self.newest_gcc if version == nvcc), default=None)


@dataclass(frozen=True)
class Control:
    """Another release, in place of the cell's."""

    release: str
    """`min`, `latest` or a version."""
    like: "Conditions"
    """The attempt whose Python and packages it keeps, wherever the release allows."""
    keeps_env: bool = False
    """Whether it also keeps that attempt's `env`, in place of what the overrides give its own release."""


@dataclass(frozen=True)
class Trial:
    """Some checks again and again, in place of them all once."""

    checks: frozenset["CheckId"]
    times: int
    expects_pass: bool


@dataclass(frozen=True)
class Conditions:
    """All that an experiment can change. An attempt is known by its conditions."""

    control: Control | None = None
    limits: tuple[Limit, ...] = ()
    variation: Variation | None = None
    obeys_lowest: bool = True
    is_bare: bool = False
    """Whether only the framework is installed and run."""
    python: str | None = None
    """The one that has the dependencies' wheels, in place of the first that suits the release."""
    repeat: Repeat = Repeat.NOT
    only: frozenset["CheckId"] = frozenset()
    """The tests and modules to run, if not everything."""
    trial: Trial | None = None
    needs: Needs = Needs()
    is_rebuilt: bool = False
    """Whether a kept wheel is thrown out."""
    is_on_wheels_bound: bool = False
    """Whether the floor is the one that the built wheel declares, and not the one that the source seemed to."""


@dataclass(frozen=True)
class Whole:
    """The attempt as a whole: its failure is what ended it."""


@dataclass(frozen=True)
class Module:
    name: str
    """An entry point's is `module:name`."""


@dataclass(frozen=True)
class Kernel:
    """A shipped source that compat compiled by itself, since it could not follow the project's own call."""

    name: str


@dataclass(frozen=True)
class Command:
    """One of the matrix's checks, apart from any tests that it runs."""

    check: tuple[str, ...]


@dataclass(frozen=True)
class Test:
    __test__ = False  # or pytest would collect it wherever it is imported

    check: tuple[str, ...]
    """The command that ran it. Two checks may each have a test of one name."""
    node: str


CheckId = Whole | Module | Kernel | Command | Test
WHOLE = Whole()


class Step(Enum):
    """What a command was for."""

    RESOLVE = auto()
    INSTALL = auto()
    BARE_FRAMEWORK = auto()
    BUILD = auto()
    RUN_TIME_COMPILE = auto()
    IMPORT = auto()
    CHECK = auto()
    TEST_TOOL = auto()
    """A check whose test runner said that it had failed itself."""


@dataclass(frozen=True)
class Output:
    """What a command that failed has printed."""

    step: Step
    lines: tuple[str, ...]
    own: frozenset[str] = frozenset()
    """The project's top-level import names."""
    uncaught: frozenset[str] | None = None
    """The exceptions that ended a process, or None if that was not recorded."""
    tools: frozenset[str] = frozenset()
    """The import names of the packages that only the checks need."""
    is_conditional: bool = True
    """False for an import that comes to its error by no branch and no call, and so does on any release."""


@dataclass(frozen=True)
class Absent:
    """An import of a package that is not installed."""

    name: str
    is_conditional: bool
    is_a_dependencys: bool = False
    """Whether the import stands in another package, and not in the project."""


@dataclass(frozen=True)
class Obstacle:
    """Something that kept compat itself from going on."""

    cause: str
    error: str
    remedy: str = ""
    subject: str | None = None
    excerpt: str = ""


class Defect(Enum):
    """What compat can find wrong by looking, with no command that fails. The values are the causes in reports."""

    BAD_WHEEL = "bad-wheel"
    PREBUILT_BINARY = "prebuilt-binary"
    NO_EXTENSION = "no-extension"
    ARCH_MISSING = "arch-missing"
    ARCH_LIST_IGNORED = "arch-list-ignored"
    GPU_BUILD_SKIPPED = "gpu-build-skipped"
    EXCLUDED_BY_REQUIREMENTS = "excluded-by-requirements"
    NO_WHEEL_BUILT = "no-wheel-built"
    EARLY_EXIT = "early-exit"
    CRASH = "crash"
    HANG = "hang"


@dataclass(frozen=True)
class Flaw:
    """A defect, as it was found."""

    defect: Defect
    error: str
    remedy: str = ""
    subject: str | None = None
    excerpt: str = ""


Failure = Output | Absent | Obstacle | Flaw


class WheelOrigin(Enum):
    BUILD = auto()
    EARLIER_ATTEMPT = auto()
    CACHE = auto()
    BUILD_JOB = auto()
    ELSEWHERE = auto()
    """The user gave it, or `build-with` built it on another release."""


@dataclass(frozen=True)
class Stubbing:
    """What became of the stubs that stood for NVIDIA's libraries."""

    was_called: bool = False
    libraries: frozenset[str] = frozenset()
    named_by_wheel: frozenset[str] = frozenset()
    """The stubbed libraries that the wheel links or loads."""


@dataclass(frozen=True)
class CudaCompilers:
    nvcc: str
    gcc: int | None
    """The major version of the host compiler, if compat is free to take an older one."""


@dataclass(frozen=True)
class Attempt:
    conditions: Conditions
    record: CellResult
    """The facts that its result will show. It has a verdict only if the cell was left out."""
    failures: Mapping[CheckId, Failure] = field(default_factory=dict)
    passed: frozenset[CheckId] = frozenset()
    steady: frozenset[CheckId] = frozenset()
    """In a trial, the checks that did what it expects every time."""
    wheel: WheelOrigin = WheelOrigin.BUILD
    is_published: bool = True
    """Whether the release came from an index, so that others can be compared with it."""
    is_of_sdist: bool = False
    installed: Mapping[Side, Installed] = field(default_factory=dict)
    has_own_binaries: bool = False
    """Whether the wheel has any, and can be built again."""
    refused_build: Version | None = None
    """The release that an isolated build takes, if this one cannot load the result."""
    has_compile_error: bool = False
    can_replay: bool = False
    """Whether a compile failed that can be tried on other releases' headers."""
    restates_bound: bool = False
    """Whether the wheel declares another floor than the source seemed to."""
    fails_on_unproved: bool = False
    has_read_uses: bool = False
    stubs: Stubbing | None = None
    cuda: CudaCompilers | None = None
    failed_build: CellResult | None = None
    """The result of the build that `build-with` asks for, if that made no wheel."""

    @property
    def is_lowest(self) -> bool:
        return self.record.lowest

    @property
    def has_imported(self) -> bool:
        """Whether the packages imported and the binaries loaded. Nothing else is checked until they do."""
        return bool(self.passed)
