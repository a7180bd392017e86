"""Where this copy of compat came from, which is where a noxfile or a pipeline can get it again."""

import json
from importlib import metadata

from compat.index.sources import local_path, without_credentials

DISTRIBUTION = "compat-matrix"


def source() -> str | None:
    """Returns a URL for pip or uv. None if it was installed by name, which is no source: it is on no public index."""
    try:
        direct = json.loads(metadata.distribution(DISTRIBUTION).read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    if "url" not in direct:
        return None
    if (path := local_path(direct["url"])) and not path.exists():
        return None
    url = direct["url"] if direct["url"].startswith("ssh:") else without_credentials(direct["url"])
    if vcs := direct.get("vcs_info"):
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return str(url)
