"""YAML files, with every scalar as the text that it was written as, so that 3.10 stays 3.10."""

from pathlib import Path
from typing import Any

from compat.system.errors import UsageError
from compat.system.textfile import TextFile


def read(path: Path) -> dict[str, Any]:
    """Returns the last document, which on GitLab follows a header."""
    import yaml

    try:
        documents = list(yaml.load_all(TextFile.read(path).text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path}: is not YAML: {' '.join(str(error).split())}") from None
    return mapping(documents[-1] if documents else None)


def mapping(value: object) -> dict[str, Any]:
    """Returns nothing for what is no mapping."""
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    """Returns a list, which one item may stand for."""
    if isinstance(value, list):
        return value
    return [value] if value else []
