"""`compat audit`."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase

from packaging.version import Version

from compat import frameworks
from compat.cli import output, selection
from compat.commands import audit as auditing
from compat.commands.audit import Audit, Undefined
from compat.index import Index
from compat.matrix import indexes
from compat.report import words
from compat.results.model import Exit

_MOST_SHOWN = 20


def run(args: Namespace) -> int:
    def index_of(name: str) -> Index:
        matrix = selection.matrix_or_bare(args, [name])
        return indexes.of(frameworks.get(name), matrix.settings(name), matrix.root, for_gpu=True)

    with output.progress() as progress:
        found = auditing.audit(args.wheel, args.against, index_of, progress)
    refused = [one for one in found.unstable if not _is_allowed(one, args.allow)]
    output.result(args, found, lambda: words.printable("\n".join([*_lines(found), *_abi_lines(found, refused)])) + "\n")
    fail_on = args.fail_on or ("unstable" if args.allow else None)
    is_refused = refused and (fail_on == "unstable" or (fail_on == "unpinned" and not found.is_pinned))
    if found.undefined or found.missing or found.in_no_release or _is_above_floor(found) or is_refused:
        return Exit.FAILED
    is_undated = found.errors and found.abi == "stable"
    return Exit.INCONCLUSIVE if is_undated or any(binary.error for binary in found.binaries) else Exit.OK


def _is_allowed(one: Undefined, globs: Sequence[str]) -> bool:
    names = (one.symbol, one.symbol.partition("(")[0], one.mangled)
    return any(name == glob or fnmatchcase(name, glob) for glob in globs for name in names)


def _is_above_floor(found: Audit) -> bool:
    return bool(found.newest and found.at_least and found.declared and found.at_least > Version(found.declared))


def _listed(title: str, symbols: Sequence[Undefined], most: int | None = None) -> Iterator[str]:
    yield f"{title}: {len(symbols) or 'none'}"
    for one in symbols[:most]:
        yield f"  {one.symbol}{f' (version {one.version})' if one.version else ''}, wanted by {one.binary}"
    if most and len(symbols) > most:
        yield f"  and {len(symbols) - most} more, which --json lists"


def _lines(found: Audit) -> Iterator[str]:
    yield f"{found.wheel}: {', '.join(found.archs) or 'no GPU code'}"
    for binary in found.binaries:
        abi = f"; {binary.abi} ABI" if binary.abi else ""
        yield f"  {binary.name}: {binary.error or ', '.join(binary.archs) or 'cpu'}{abi}"
    yield from _listed("Undefined among its own libraries", found.undefined)
    if found.against:
        yield from _listed(f"Not in {found.against}", found.missing)


def _abi_lines(found: Audit, refused: Sequence[Undefined]) -> Iterator[str]:
    if not found.abi:
        return
    allowed = f", beside {count} allowed" if (count := len(found.unstable) - len(refused)) else ""
    yield from _listed(f"Outside torch's stable ABI{allowed}", refused, _MOST_SHOWN)
    if found.in_no_release:
        yield from _listed("In no release", found.in_no_release)
    if is_above := _is_above_floor(found):
        yield from _listed(f"New in torch {found.at_least}", found.newest)
    declared = f"declares {found.declared}" if found.declared else "declares no floor"
    if found.at_least:
        yield f"Its stable symbols need torch {found.at_least}, {'but' if is_above else 'and'} it {declared}."
    if found.unstable and not found.is_pinned:
        yield "It is tied to the torch that built it, yet its bound admits other feature releases."
    yield from (f"Could not tell: {error}" for error in found.errors)
