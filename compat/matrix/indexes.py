"""Which index a framework comes from, and where a cell's other packages do."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from compat.frameworks import Framework
from compat.index import Index, Place
from compat.index.routes import Route
from compat.index.sources import torch_backends
from compat.matrix import bounds
from compat.matrix.config import Settings
from compat.project import uv_sources
from compat.system.uv_config import UvConfig


def of(framework: Framework, settings: Settings, root: Path, *, for_gpu: bool = False) -> Index:
    """Returns the index that the matrix names, else the project's sources, else uv's settings."""
    config = UvConfig.of(settings.project, root)
    pinned = sources(settings, config, bounds.markers(settings.python), settings.extras or ()).get(framework.name)
    own = pinned if isinstance(pinned, Place) else None
    backend = settings.backend or (None if own else config.get("torch-backend"))
    if settings.index:
        own = Place.at(settings.index)
    elif backend and framework.has_backends:
        # With no GPU here, uv's `auto` would give every cell the CPU build.
        backend = {"auto": "default" if for_gpu else "cpu"}.get(backend, backend)
        mirror = settings.backend_mirror or os.environ.get("COMPAT_BACKEND_MIRROR")
        own = None if backend == "default" else Place(f"{(mirror or torch_backends()).rstrip('/')}/{backend}")
    return Index(root, own, config)


def sources(
    settings: Settings, config: UvConfig, markers: Mapping[str, str], extras: Collection[str]
) -> dict[str, Route]:
    return {} if config.is_on("no-sources") else uv_sources.read(settings.project, markers, extras)
