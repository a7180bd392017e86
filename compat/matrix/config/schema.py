"""Every key of matrix.toml, once: the validator and the JSON schema both read this."""

from typing import Any

from compat.matrix.config import values as v
from compat.matrix.config.values import Kind, ListOf, MapOf, Table, Value
from compat.project.nvidia import LIBRARIES
from compat.system.platforms import PLATFORMS

_CHECK = Table(
    {
        "run": (ListOf(v.TEMPLATE, at_least_one=True), "An argument list, never a shell line."),
        "needs-gpu": (v.BOOLEAN, "Run only where a GPU of the cell's arch is present."),
    },
    required=("run",),
)
_SECRET = v.matching(r"(?!(?i:github_|compat_))[A-Za-z_][A-Za-z0-9_]*", "a secret's name, not its value")
_CREDENTIALS = Table(
    {
        "username": (v.TEXT, "The user at the image's registry."),
        "password-secret": (_SECRET, "The GitHub secret that holds the password."),
    },
    required=("username", "password-secret"),
)
_CONTAINER = Table(
    {
        "image": (v.TEXT, "The image."),
        "options": (v.TEXT, "More options for `docker create`, on GitHub."),
        "env": (MapOf(v.GLOB, r"[A-Za-z_]\w*", "a variable name"), "Variables for the whole job."),
        "credentials": (_CREDENTIALS, "How GitHub logs in to pull the image."),
    },
    required=("image",),
    short="image",
)
SETTINGS: dict[str, tuple[Kind, str]] = {
    "project": (v.TEXT, "The folder to build, relative to this file."),
    "config-settings": (MapOf(v.CONFIG_SETTING), "Passed to the build backend."),
    "floor": (v.VERSION, "The release to test, in place of the lowest that the declared bound admits."),
    "build-with": (v.BUILD_WITH, 'The release on which the one wheel is built: "latest", or a version.'),
    "build-isolation": (v.BOOLEAN, "False if users get wheels, or build without isolation."),
    "lowest": (v.BOOLEAN, "Whether the project's direct dependencies are at their own lower bounds too."),
    "python": (v.or_list(v.PYTHON), "The Python version, or a list of them for a cell each."),
    "imports": (ListOf(v.MODULE), "Modules that must import."),
    "imports-exclude": (ListOf(v.TEXT), "Globs of the wheel's modules that are not imported."),
    "on-unproved": (v.one_of("warn", "fail"), "Whether a use of a name that the floor lacks fails the cell."),
    "ignore-names": (ListOf(v.TEXT), "Globs of the framework's names whose use is not held against a release."),
    "extras": (ListOf(v.TEXT), "The project's extras to install."),
    "requires": (ListOf(v.REQUIREMENT), "Installed beside the floor, never moving it."),
    "system": (ListOf(v.CONDA_PACKAGE), "conda-forge packages that the build and the checks see."),
    "cuda-libraries": (ListOf(v.one_of(*LIBRARIES)), "NVIDIA libraries for GPU cells, beside those that compat finds."),
    "jit": (ListOf(v.ENTRY_POINT), "Functions that compile the project's kernels at run time."),
    "index": (v.TEXT, "An index URL or a folder of wheels, for this framework."),
    "backend": (v.BACKEND, "Which of PyTorch's own builds a cell takes."),
    "backend-mirror": (v.matching(r"\w+://\S+", "a URL"), "The address that holds an index for each `backend`."),
    "lean": (v.BOOLEAN, "Whether stubs stand for the NVIDIA libraries that nothing calls."),
    "env": (MapOf(v.TEMPLATE, r"[^=\s\x00]+", "a variable name"), "Variables for the build and the checks."),
    "checks": (ListOf(_CHECK), "Commands that must succeed once the wheel is installed."),
    "native": (v.BOOLEAN, "Whether a wheel with no extension fails."),
    "jobs": (v.JOBS, "How many compilers may run at once."),
    "timeout": (v.DURATION, "The time limit of one cell."),
    "sccache": (v.BOOLEAN, "Whether compiles go through sccache."),
    "sccache-exclude": (ListOf(v.TEXT), "Globs of sources that are compiled without sccache."),
    "cuda": (v.or_list(v.TOOLKIT), "A CUDA version or a toolkit folder, or a list of them for a cell each."),
    "rocm": (v.TOOLKIT, "A ROCm version or a toolkit folder."),
    "runner": (v.RUNNER, "The CI runner's label or labels."),
    "gpu-runner": (v.RUNNER, "The CI runner for needs-gpu checks."),
    "container": (_CONTAINER, "The CI job's image, or a table with its options, variables and credentials."),
    "tiers": (ListOf(v.one_of(*v.TIERS)), "The runs that include the cell."),
    "skip": (v.SKIP, "A reason, which leaves the cell out."),
}
_FRAMEWORK_ONLY: dict[str, tuple[Kind, str]] = {
    "archs": (ListOf(v.TARGET, at_least_one=True), "A cell each; an inner list is one build."),
    "platforms": (ListOf(v.one_of(*PLATFORMS), at_least_one=True), "A cell each."),
    "declared-in": (ListOf(v.TEXT), "Globs of more files that declare the bound."),
    "ignore-declared": (ListOf(v.TEXT), "Globs, or FILE:LINE, of places that are no declaration."),
    "support": (v.POLICY, 'How long a minor release is supported: "spec0", "18 months" or "4 minor releases".'),
}
_IN_FRAMEWORK = dict.fromkeys(_FRAMEWORK_ONLY, "[framework.NAME]")
_WHEN = Table(
    {
        key: (ListOf(v.GLOB, single=True), "A glob, or a list of them.")
        for key in ("arch", "platform", "framework", "tier", "release", "python", "cuda")
    }
)
_OVERRIDE = Table(
    {
        "when": (_WHEN, "The cells that this applies to."),
        "reason": (v.TEXT, "Why the override exists. Beside `floor`, it acknowledges that floor."),
        "until": (v.DATE, "After this day `compat lint` fails, and a floor is no longer acknowledged."),
        **SETTINGS,
    },
    required=("when",),
    elsewhere=_IN_FRAMEWORK,
)
_PIN = Table(
    {
        "files": (ListOf(v.TEXT, at_least_one=True), "Globs of the files that assign it."),
        "except": (ListOf(v.TEXT), "Globs of files that differ on purpose."),
        "name": (v.TEXT, "The variable, when it is not the table's name."),
        "reason": (v.TEXT, "Why the pin or its exception exists."),
    },
    required=("files",),
)
_CI = Table(
    {
        "install": (v.TEXT, "Where pipelines get compat: a git URL, a wheel's URL or a path."),
        "sccache": (v.one_of("folder", "github", "s3", "redis"), "Where pipelines keep compiled objects."),
        "schedule": (v.matching(r"[\w*/,-]+( [\w*/,-]+){4}", "five cron fields"), "The nightly run on GitHub."),
        "branches": (ListOf(v.TEXT), "Pushes to these fill the cache that pull requests start from, on GitHub."),
        "paths": (ListOf(v.TEXT), "Globs of the files whose change starts the cells; `!` leaves files out."),
        "setup": (ListOf(v.TEXT), "Shell lines that each cell's job runs first."),
        "secrets": (ListOf(_SECRET), "GitHub secrets that the cells' jobs get as variables."),
        "checkout-token": (_SECRET, "The GitHub secret with which private submodules are fetched."),
        "depth": (v.DEPTH, "How many commits a cell's job fetches; 0 is all."),
        "submodules": (ListOf(v.TEXT), "The paths of the submodules that a cell's job fetches."),
        "forks-on-self-hosted": (v.BOOLEAN, "Whether pull requests from forks may reach self-hosted runners."),
    }
)
_NAME = r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?"
MATRIX = Table(
    {
        "name": (
            v.matching(r"[A-Za-z0-9][A-Za-z0-9_-]*", "letters, digits, - and _"),
            "Sets this matrix's sessions and pipelines apart.",
        ),
        "on-drift": (v.one_of("fail", "warn"), "Whether drift fails the run."),
        "on-unproved": SETTINGS["on-unproved"],
        "on-dead-guards": (v.one_of("warn", "fail"), "Whether a dead guard that can be removed fails `scan`."),
        "build": (Table(SETTINGS, elsewhere=_IN_FRAMEWORK), "Settings for every cell."),
        "framework": (
            MapOf(
                Table({**_FRAMEWORK_ONLY, **SETTINGS}, elsewhere={"on-drift": "the top of the file"}),
                _NAME,
                "a distribution name",
            ),
            "A table for each framework, by distribution name.",
        ),
        "override": (ListOf(_OVERRIDE), "Settings for some cells; later entries win."),
        "pin": (MapOf(_PIN), "Values that must match across files."),
        "ci": (_CI, "How `compat ci` writes pipelines."),
    },
    elsewhere={**dict.fromkeys(SETTINGS, "[build], a framework or an override"), **_IN_FRAMEWORK},
)


def json_schema() -> dict[str, Any]:
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "compat matrix.toml"}
    settings = {key: {"description": text, **_schema(kind)} for key, (kind, text) in SETTINGS.items()}
    return {**head, **_schema(MATRIX), "required": ["framework"], "definitions": settings}


def _schema(kind: Kind) -> dict[str, Any]:
    if isinstance(kind, Value):
        return dict(kind.schema)
    if isinstance(kind, ListOf):
        array = {"type": "array", "items": _schema(kind.item)}
        return {"anyOf": [array["items"], array]} if kind.single else array
    if isinstance(kind, MapOf):
        return {"type": "object", "additionalProperties": _schema(kind.item)}
    properties = {
        key: {"$ref": f"#/definitions/{key}"}
        if entry is SETTINGS.get(key)
        else {"description": entry[1], **_schema(entry[0])}
        for key, entry in kind.keys.items()
    }
    required = {"required": list(kind.required)} if kind.required else {}
    whole = {"type": "object", "properties": properties, "additionalProperties": False, **required}
    return {"anyOf": [_schema(kind.keys[kind.short][0]), whole]} if kind.short else whole
