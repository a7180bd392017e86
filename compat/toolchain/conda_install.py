"""A script: conda_install.py CHANNEL PREFIX CACHE SPEC..."""

import asyncio
import os
import sys
from pathlib import Path


async def install(channel: str, prefix: str, downloads: str, *specs: str) -> None:
    import rattler

    gateway = rattler.Gateway(cache_dir=Path(downloads, "repodata"))
    virtual = rattler.VirtualPackage.detect()
    records = await rattler.solve([channel], list(specs), gateway=gateway, virtual_packages=virtual)
    await rattler.install(records, prefix, cache_dir=Path(downloads, "packages"), show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install(*sys.argv[1:]))
    except Exception as error:
        sys.stderr.write(" ".join(str(error).split()) + "\n")
        os._exit(1)
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
