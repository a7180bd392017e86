"""How uv is called: the copy that came with compat, with the user's index settings and nothing else."""

import os
from functools import cache as memoized

from compat.system import cache

# Each of these could move a floor, send an install to another environment, or stop a cell. uv_config.py reads some.
_IGNORED = {
    *("UV_OVERRIDE", "UV_CONSTRAINT", "UV_EXCLUDE", "UV_RESOLUTION", "UV_PYTHON"),
    *("UV_SYSTEM_PYTHON", "UV_MANAGED_PYTHON", "UV_REQUIRE_HASHES", "UV_TORCH_BACKEND", "UV_VENV_SEED"),
    *("UV_WORKING_DIR", "VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH", "PYTHONHOME", "FORCE_COLOR"),
    *("UV_LINK_MODE", "UV_NO_BINARY", "UV_NO_BUILD_ISOLATION", "UV_PROJECT", "UV_NO_CONFIG", "UV_NO_SOURCES"),
}


@memoized
def program() -> str:
    from uv import find_uv_bin

    return find_uv_bin()


def environment() -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in _IGNORED}
    # A cache that the user chose is theirs: it is used, and never pruned.
    if not env.get("UV_CACHE_DIR"):
        env["UV_CACHE_DIR"] = str(cache.area("uv"))
    return {**env, "UV_NO_PROGRESS": "1", "NO_COLOR": "1", "UV_NO_WRAP": "1", "UV_PYTHON_DOWNLOADS": "never"}
