"""A cell's identity. Ids, merging, drift and the grid all go by it."""

import re
from dataclasses import dataclass

_ID = re.compile(
    r"(?P<release>[^-]+)-(?P<platform>[a-z]+-\w+)-(?P<arch>.+?)"
    r"(-py(?P<python>3[\d.]+))?(-cuda(?P<toolkit>[\w.]+))?(-gpu|-control)?"
)


@dataclass(frozen=True)
class Lane:
    """A cell on whatever release: the passes and failures of one lane can be compared with each other."""

    platform: str
    arch: str
    python: str | None = None
    """The one that a list or `--python` asked for. None leaves it to the settings and the release."""
    toolkit: str | None = None
    """Likewise, from a list of `cuda`, `--cuda` or `--rocm`."""
    gpu_job: bool = False
    """Whether it runs the checks on a wheel that another job built."""
    wheel: str | None = None
    """The name of the file, where a wheel is tested as it was given."""


@dataclass(frozen=True)
class CellKey:
    framework: str
    release: str
    """`min`, `latest`, `installed` or a version."""
    lane: Lane
    lists_python: bool = False
    lists_toolkit: bool = False
    """An id names its Python or its toolkit only where the matrix has a list of them."""

    @property
    def axes(self) -> str:
        python = f"-py{self.lane.python}" if self.lists_python else ""
        return python + (f"-cuda{toolkit_label(self.lane.toolkit or '')}" if self.lists_toolkit else "")

    @property
    def id(self) -> str:
        job = "-gpu" if self.lane.gpu_job else ""
        return f"{self.framework}-{self.release}-{self.lane.platform}-{self.lane.arch}{self.axes}{job}"

    @classmethod
    def parse(cls, framework: str, text: str) -> "CellKey | None":
        """Returns the key that an id of this framework spells, with its toolkit's label for the toolkit."""
        found = _ID.fullmatch(text, len(framework) + 1) if text.startswith(f"{framework}-") else None
        if not found:
            return None
        lane = Lane(found["platform"], found["arch"], found["python"], found["toolkit"])
        return cls(framework, found["release"], lane, bool(lane.python), bool(lane.toolkit))


def toolkit_label(toolkit: str) -> str:
    """Returns a version as it is, and a folder's name: `12.4` for `/usr/local/cuda-12.4`."""
    name = toolkit.rstrip("/").rpartition("/")[2]
    return re.sub(r"[^\w.]", "_", re.sub(r"^cuda[-_]?(?=.)", "", name), flags=re.ASCII)


def slug(cell_id: str) -> str:
    """Returns a cell's id as a file or artifact name."""
    return cell_id.replace(":", "_")
