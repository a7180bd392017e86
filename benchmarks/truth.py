"""python -m benchmarks.truth [torch|jax]: holds what `scan` reads from wheels against installed releases.

The queries are all that some large published projects put to each framework, and all that each release lists of
itself. Nothing of the projects' runs.
"""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from packaging.version import Version

from compat import frameworks
from compat.frameworks import Framework
from compat.history import queries
from compat.history.releases import History
from compat.index import Index, Wheel
from compat.index.http import CONNECTIONS
from compat.matrix.config import Settings
from compat.scan import Source
from compat.system import cache, uv
from compat.toolchain import pythons

RELEASES = {"torch": ("2.1.0", "2.6.0", "2.16.0"), "jax": ("0.4.20", "0.5.3", "0.9.2")}
OLD_RELEASES = {"torch": ("1.4.0", "1.7.1", "1.10.2", "1.13.1")}
"""Those that state their API in other ways. They are only asked what they have."""
OLD_PYTHON = "3.8"
OF_ITS_DAY = {"jax==0.4.20": ("numpy<2", "scipy<1.13", "ml-dtypes<0.5")}
"""What a release needs in order to be imported, and does not say."""
PROJECTS = (
    *("transformers==4.50.3", "diffusers==0.43.0", "timm==1.0.32", "pytorch-lightning==2.6.6", "accelerate==1.16.0"),
    *("peft==0.22.0", "torchmetrics==1.9.0", "kornia==0.9.2", "monai==1.6.2", "torch-geometric==2.8.1"),
    *("torchao==0.18.0", "keras==3.16.0", "flax==0.12.12", "optax==0.2.9", "numpyro==0.22.0", "equinox==0.13.8"),
    *("diffrax==0.7.2", "orbax-checkpoint==0.12.13", "blackjax==1.7.1", "jax-md==0.2.8", "ott-jax==0.5.1"),
)
ASK, LIST = (Path(__file__).with_name(f"truth_{name}.py") for name in ("inside", "listing"))


def sources(index: Index, folder: Path) -> Iterable[Source]:
    for pin in PROJECTS:
        name, _, version = pin.partition("==")
        file = index.readable(name, Version(version))
        assert file, f"the index has no wheel of {pin}"
        wheel = Wheel(file, index.client)
        files = [member for member in wheel.members if member.endswith(".py")]
        wheel.unpack(files, folder / name)
        yield Source.installed(folder / name, files)


@contextlib.contextmanager
def installed(framework: Framework, release: Version, folder: Path, python: str | None = None) -> Iterator[Path]:
    """Yields the Python of an environment that has the release."""
    env, base = str(folder / "env"), pythons.provide(next(pythons.candidates(python)), print)
    pins = [f"{name}=={release}" for name in framework.distributions]
    wanted = [*pins, *framework.companions, *framework.needs(release), *framework.builds_with(release)]
    wanted += OF_ITS_DAY.get(pins[0], ())
    for command in (["venv", "--clear", "--python", str(base.path), env], ["pip", "install", "--python", env, *wanted]):
        subprocess.run([uv.program(), "--quiet", *command], env=uv.environment(), check=True)
    yield Path(env, "bin", "python")
    cache.remove(Path(env))


def run(python: Path, script: Path, given: Path | str, folder: Path) -> Any:
    subprocess.run([python, "-I", script, given, folder / "reply.json"], check=True)
    return json.loads((folder / "reply.json").read_text())


def claims_of(history: History, release: Version, asked: Sequence[str], others: Sequence[Version]) -> dict[str, str]:
    """Returns the part of each query that the reader would hold against the release, as another plainly has it."""

    def claim(query: str) -> str:
        part = history.answer(release, query).name if history.lacks(release, query) else ""
        having = next((other for other in others if part and history.has(other, part)), None)
        return part if having and history.surely_lacks(release, part, having) else ""

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        return dict(zip(asked, pool.map(claim, asked), strict=True))


def check_listed(history: History, release: Version, python: Path, folder: Path) -> int:
    """Prints how the reader did on all that a release has, and returns the number of false alarms."""
    name = history.framework.name
    others = list(map(Version, (*OLD_RELEASES.get(name, ()), *RELEASES[name])))
    listed = run(python, LIST, history.framework.module, folder)
    false = sorted(set(claims_of(history, release, listed, others).values()) - {""})
    print(f"{name} {release}: has {len(listed)} names and calls; {len(false)} called absent")
    print("".join(f"  FALSE: {part}\n" for part in false), end="", flush=True)
    return len(false)


def check(history: History, asked: Sequence[str], folder: Path) -> int:
    """Prints how the reader did, and returns the number of false alarms."""
    framework = history.framework
    releases = list(map(Version, RELEASES[framework.name]))
    claims = {release: claims_of(history, release, asked, releases) for release in releases}
    history.save()
    parts = sorted({*asked, *(part for made in claims.values() for part in made.values() if part)})
    (questions := folder / "asked.json").write_text(json.dumps(parts))
    truth: dict[Version, dict[str, bool | None]] = {}
    alarms = 0
    for release in map(Version, OLD_RELEASES.get(framework.name, ())):
        with installed(framework, release, folder, OLD_PYTHON) as python:
            alarms += check_listed(history, release, python, folder)
    for release in releases:
        with installed(framework, release, folder) as python:
            alarms += check_listed(history, release, python, folder)
            truth[release] = dict(zip(parts, run(python, ASK, questions, folder), strict=True))
    for release in releases:
        claimed = {part for part in claims[release].values() if part}
        false = sorted(part for part in claimed if truth[release][part])
        unknown = sorted(part for part in claimed if truth[release][part] is None)
        real = [q for q in asked if truth[release][q] is False and any(truth[other][q] for other in releases)]
        real = [query for query in real if not _repeats_another(query, real)]
        missed = [query for query in real if not claims[release][query]]
        print(
            f"{history.framework.name} {release}: {len(asked)} queries; {len(claimed)} called absent, "
            f"{len(false)} falsely, {len(unknown)} unchecked; found {len(real) - len(missed)} of {len(real)} absences"
        )
        for title, names in (("FALSE", false), ("unchecked", unknown), ("missed", missed)):
            print("".join(f"  {title}: {name}\n" for name in names), end="", flush=True)
        alarms += len(false)
    return alarms


def _repeats_another(query: str, absent: Sequence[str]) -> bool:
    """Returns whether it is an import that fails for a name, or a call for a keyword, which is counted by itself."""
    if queries.is_import(query):
        return query.replace(f".{queries.IMPORT}", "") in absent
    call, callee = queries.parse(query)[1], query.rpartition("(")[0]
    return bool(call and call.positional is not None and any(f"{callee}({one}=)" in absent for one in call.keywords))


def main(names: Sequence[str]) -> int:
    folder = cache.area("work") / "truth"
    index = Index(Path.cwd())
    projects = list(sources(index, folder))
    alarms = 0
    for framework in map(frameworks.get, names or RELEASES):
        used = [{use.query for use in one.uses(framework, Settings(one.folder)).uses} for one in projects]
        own = [{query for query in one if queries.parse(query)[0][0] in framework.modules} for one in used]
        print(f"{framework.name}: used by {sum(map(bool, own))} projects")
        alarms += check(History(index, framework), sorted(set().union(*own)), folder)
    return int(alarms > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
