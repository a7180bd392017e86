"""`compat cache`."""

from argparse import Namespace

from compat.cli import output
from compat.report import text
from compat.results import model
from compat.results.model import Exit
from compat.system import cache as kept
from compat.system.errors import UsageError, did_you_mean


def run(args: Namespace) -> int:
    for name in args.areas:
        if name not in kept.AREAS:
            raise UsageError(f'the cache has no area "{name}"{did_you_mean(name, kept.AREAS)}')
    if args.action == "show" and args.max_size is not None:
        raise UsageError("--max-size goes with `compat cache prune`")
    removed = kept.prune(args.areas or list(kept.AREAS), args.max_size or 0) if args.action == "prune" else []
    entries = kept.entries()
    sizes = {name: sum(entry.size for entry in entries if entry.area == name) for name in kept.AREAS}
    freed = sum(entry.size for entry in removed)
    rows = [
        *((name, kept.show_size(size), kept.AREAS[name]) for name, size in sizes.items()),
        ("total", kept.show_size(sum(sizes.values())), kept.root()),
        ("limit", kept.show_size(kept.limit()), "COMPAT_CACHE_LIMIT changes it"),
    ]
    document = {
        "format": model.FORMAT,
        "path": kept.root(),
        "areas": sizes,
        "total": sum(sizes.values()),
        "freed": freed,
        "limit": kept.limit(),
    }
    tail = f"Freed {kept.show_size(freed)}.\n" if args.action == "prune" else ""
    output.result(args, document, lambda: text.table(("area", "size", ""), rows) + tail)
    return Exit.OK
