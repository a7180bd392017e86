"""What compat knows about a framework. The defaults suit any distribution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from packaging.version import Version


@dataclass(frozen=True)
class StandIn:
    """What it takes to run a build against a release that is not installed."""

    members: str
    """A pattern for the wheel's files that make up its build helper."""
    requires: tuple[str, ...]
    """What those import, beside the framework's companions."""
    facts: Mapping[str, Mapping[str, str]]
    """For each other module that builds use, the Python that gives its attributes on a machine with no GPU."""


@dataclass(frozen=True)
class Natives:
    """Where a release states the API that its Python source does not define."""

    table: str = ""
    """A member of the wheel that declares the native functions, in the form of torch's native_functions.yaml."""
    operators: str = ""
    """The namespace that holds them as operators."""
    dtypes: tuple[str, ...] = ()
    """The headers that list the dtypes."""
    stub_filled: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Modules that fill themselves at run time from the modules whose stubs are named."""
    natively_filled: Mapping[str, str] = field(default_factory=dict)
    """Modules that native code adds names to, in the releases that lack the stub which is named."""
    unlisted: str = ""
    """A pattern for the dotted names that native code makes and that a release's files need not show."""
    generated_stubs: tuple[str, ...] = ()
    """Stubs that are made from the native code, so that their public names never lag behind it."""
    binary: str = ""
    """The library whose strings settle what a hand-written stub leaves out."""
    array: str = ""
    """The array class, which gets its members at run time."""
    concrete_array: str = ""
    """The class that its instances really have."""
    indexers: Mapping[str, str] = field(default_factory=dict)
    """For each member of an array that is there to be indexed, as in `x.at[0]`, the class that this gives."""
    array_files: tuple[str, ...] = ()
    """Files that between them mention every member of it. Without the first, nothing is known.

    They also mention the functions that the stubs of a release with no table leave out.
    """


@dataclass(frozen=True)
class Options:
    """The settings that a release defines at run time, by their names in quotes."""

    holders: tuple[str, ...] = ()
    """The dotted names of the object that has them, the usual one first."""
    prefix: str = ""
    files: tuple[str, ...] = ()
    """The members of the wheel that define most of them."""


@dataclass(frozen=True)
class Handlers:
    """Native functions that carry the version of their headers. A release with a lower one refuses them."""

    in_source: bytes
    """A pattern for the C++ that makes one."""
    in_binary: bytes
    """Text that the headers put into each."""
    header: str
    version: str
    """A pattern for the parts of the version in that member of the wheel."""


@dataclass(frozen=True)
class Framework:
    name: str
    modules: tuple[str, ...]
    """Top-level import names, the main one first."""
    aliases: tuple[str, ...] = ()
    """What prose, conda and subpackages call it."""
    twin: str | None = None
    """A distribution that is released in step with it and holds its native half."""
    twin_minimum: tuple[str, str] | None = None
    """A file of the release, and a pattern for the oldest twin that it names there."""
    installs_from_sdist: bool = True
    """Whether a release with no wheel at all can be installed."""
    reads_sdists: bool = False
    """Whether its sdists hold the very Python files that get installed."""
    computes: str = ""
    """Python that starts the framework and raises if a small computation is wrong."""
    companions: tuple[str, ...] = ()
    """Needed in practice, though the framework does not require them."""
    pins: tuple[str, ...] = ()
    """Partners, that is packages released in step with it, whose release its own metadata names."""
    pinned_by: tuple[str, ...] = ()
    """Partners whose metadata names its release."""
    needs: Callable[[Version], list[str]] = lambda _: []
    """The bounds without which a release imports and computes, and yet does not work."""
    builds_with: Callable[[Version], list[str]] = lambda _: []
    """Those that its build helper needs."""
    namespaces: tuple[str, ...] = ()
    c_prefixes: tuple[str, ...] = ()
    header_roots: tuple[str, ...] = ()
    common_headers: str = ""
    """A pattern for the few headers that hold most of the names in use. It only decides which are read first."""
    classes: tuple[str, ...] = ()
    """Class names that mean this framework in "'X' object has no attribute"."""
    receivers: tuple[str, ...] = ()
    """The classes that a value of unknown type is likely to have."""
    short_names: Mapping[str, str] = field(default_factory=dict)
    """What people call the modules that they import most from. A log shows no import."""
    python_limit: tuple[str, str] | None = None
    """A file of the release, and a pattern for the first Python that it refuses there."""
    cxx_classes: Mapping[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)
    """For a C++ class, a pattern for its spellings, and the headers that declare all its members."""
    cxx_adopts: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For a type of the standard library, a header and the words with which that lets operators take the type."""
    cxx_registers: str = "(?!)"
    """A pattern for the C++ that registers operators."""
    cxx_standard_in: tuple[str, ...] = ()
    """Headers that refuse too old a standard of C++. The first is the one that says so."""
    toolkit_file: str | None = None
    """A member of the wheel that assigns the `cuda` and `hip` versions that it was built with."""
    stable_prefixes: tuple[str, ...] = ()
    stable_headers: str = "(?!)"
    """How the C functions of its stable ABI start, and a pattern for the members that declare them."""
    target_macro: str = ""
    """The macro with which a build names the oldest release that it has to run on."""
    handlers: Handlers | None = None
    libraries: str = ""
    """A glob of its own shared libraries, if it requires NVIDIA's whether or not a GPU is used."""
    has_backends: bool = False
    """Whether `backend` chooses among its builds."""
    same_build: tuple[str, ...] = ()
    """Packages that only work with the build of it that their index goes with."""
    plugin_extra: str = ""
    """A pattern for the extras that bring its CUDA plugin, with the major version as its group."""
    sees_gpu: str = ""
    """Python that raises unless the framework can use a GPU."""
    gpu_question: str = ""
    """The function with which projects ask whether to compile their GPU code."""
    jit_loaders: tuple[str, ...] = ()
    """The functions that compile an extension at run time."""
    cpu_edits: Mapping[str, tuple[tuple[str, str], ...]] = field(default_factory=dict)
    """For each installed file that insists on a GPU toolkit, the patterns and replacements for a `cpu` build."""
    cpu_patches: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Module attributes to set to None in a `cpu` build, where no variable can hide a toolkit."""
    natives: Natives = Natives()
    options: Options = Options()
    plug_ins: Mapping[str, str] = field(default_factory=dict)
    """For a device, the package that supplied it, and its module, before the framework had both itself."""
    always_with: tuple[str, ...] = ()
    """Other packages that can be imported wherever it can."""
    varies_by_build: tuple[str, ...] = ()
    """The starts of names that one build of a release has and another lacks."""
    lenient_version_from: Version | None = None
    """From this release on, its `__version__` compares as a version, and not as text."""
    version_tuple: str = ""
    """The name of its version as a tuple."""
    version_macro: str = ""
    """The start of the macros that end in `_MAJOR` and `_MINOR`."""
    version_headers: tuple[str, ...] = ()
    """Those that define these macros, themselves or through another."""
    patches_only_mend: bool = False
    """Whether new API waits for the next X.Y.0."""
    stand_in: StandIn | None = None
    """For a framework that is costly to install."""

    def python_test(self, release: Version, floor: Version) -> str:
        """Returns an expression that is true from this release on, and that works from the floor on."""
        if self.version_tuple:
            return f"{self.version_tuple} >= {release.release}"
        if self.lenient_version_from and floor >= self.lenient_version_from:
            return f'{self.module}.__version__ >= "{release}"'
        return f'Version({self.module}.__version__) >= Version("{release}")'

    @property
    def module(self) -> str:
        return self.modules[0]

    @property
    def distributions(self) -> tuple[str, ...]:
        return (self.name, self.twin) if self.twin else (self.name,)

    @property
    def partners(self) -> tuple[str, ...]:
        return (*self.pins, *self.pinned_by)

    @property
    def spellings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.name, self.module, *self.aliases)))


@dataclass(frozen=True)
class Several(Framework):
    """Any number of distributions, so that what a project requires of them all is read in one pass."""

    names: tuple[str, ...] = ()

    @property
    def distributions(self) -> tuple[str, ...]:
        return self.names
