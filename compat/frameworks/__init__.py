"""All that is special about a framework, a file each."""

import copyreg
import re

from packaging.utils import canonicalize_name

from compat.frameworks.base import Framework, Natives, Several
from compat.frameworks.jax import JAX
from compat.frameworks.torch import TORCH

__all__ = ["KNOWN", "Framework", "Natives", "get", "named_in"]

KNOWN = {framework.name: framework for framework in (TORCH, JAX)}


def get(name: str) -> Framework:
    name = canonicalize_name(name)
    if name in KNOWN:
        return KNOWN[name]
    module = name.replace("-", "_")
    return Framework(name, (module,), namespaces=(module,), header_roots=(module,))


def named_in(text: str) -> Framework:
    """Returns what stands for every distribution that a text may name."""
    names = sorted({canonicalize_name(word) for word in re.findall(r"[A-Za-z][\w.-]*", text)})
    return Several("several", ("several",), names=tuple(names))


# It holds functions, so another process is given only its name.
copyreg.pickle(Framework, lambda framework: (get, (framework.name,)))
