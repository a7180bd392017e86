"""What a change adds, as its author is told."""

from collections.abc import Iterator, Sequence

from packaging.version import Version

from compat.results.model import Added, Place

_LONGEST_CODE = 100


def title(name: str, added: Sequence[Added]) -> str:
    """Returns one sentence for findings of one kind: all too new, all removed, or all admitted by a wider bound."""
    first = added[0]
    if first.admitted_by:
        return f"This change admits releases of {name} that the code does not work on ({first.admitted_by})."
    if first.use.since:
        return f"This change raises the {name} that you need from {first.floor} to {_strictest(added).use.since}."
    return f"This change uses what {name} {_removal(added)} has removed."


def groups(added: Sequence[Added]) -> list[list[Added]]:
    found: dict[tuple[Place | None, bool, Version], list[Added]] = {}
    for one in added:
        found.setdefault((one.admitted_by, bool(one.use.since), one.floor), []).append(one)
    return list(found.values())


def lines(name: str, added: Sequence[Added], most: int | None = None) -> Iterator[str]:
    """`most` is how many findings of a kind are listed."""
    for group in groups(added):
        yield title(name, group)
        by_line: dict[Place, list[Added]] = {}
        for one in group[:most]:
            by_line.setdefault(Place(one.use.file, one.use.line), []).append(one)
        by_guard: dict[str | None, list[list[Added]]] = {}
        for here in by_line.values():
            by_guard.setdefault(_strictest(here).guard, []).append(here)
        for guard, alike in by_guard.items():
            yield from (line for here in alike for line in _one_line(here))
            if guard:
                yield f"  Guard it:     {_guard(_strictest(alike[0]))}"
        if most and len(group) > most:
            yield f"  and {len(group) - most} more; `compat scan --all` lists them"
        yield f"  {remedy(name, group)}"


def _one_line(added: Sequence[Added]) -> Iterator[str]:
    use, code = added[0].use, added[0].code
    if len(code) > _LONGEST_CODE:
        code = f"{code[:_LONGEST_CODE]}..."
    yield f"  {use.file}:{use.line}  {code}"
    yield from dict.fromkeys(f"    {fact(one)}" for one in added)


def fact(one: Added) -> str:
    use = one.use
    text = f"{use.name} exists since {use.since}" if use.since else f"{use.name} was removed in {use.removed}"
    if use.fails_from:
        text += f", and its guard lets {use.fails_from} through"
    if not one.is_edited and not one.admitted_by:
        text += "; the line is not new, but its failure is"
    return text


def _guard(one: Added) -> str:
    return f"{one.guard}  (as at {one.guard_like})" if one.guard_like else str(one.guard)


def remedy(name: str, added: Sequence[Added]) -> str:
    if not added[0].use.since:
        return f'Or cap it:    "{name}<{_removal(added)}"'
    strictest = _strictest(added)
    drops = "1 release" if strictest.drops == 1 else f"{strictest.drops} releases"
    return f"Or raise it:  compat fix --to {name}=={strictest.use.since}  (drops {drops})"


def message(name: str, one: Added) -> str:
    """Returns all that is said of one finding where it stands alone, as on a line of a pull request."""
    said = [title(name, [one]), f"{fact(one)}."]
    if one.admitted_by:
        said.append(f"It is used at {one.use.file}:{one.use.line}.")
    if one.guard:
        said.append(f"Guard it: {_guard(one)}")
    return "\n".join([*said, " ".join(remedy(name, [one]).split())])


def counts(known: int, mended: int) -> str:
    return f"{known} known, {mended} mended"


def _strictest(added: Sequence[Added]) -> Added:
    """Returns the one whose guard keeps the most releases out."""
    if added[0].use.since:
        return max(added, key=lambda one: one.use.since or one.floor)
    return min(added, key=lambda one: one.use.removed or one.floor)


def _removal(added: Sequence[Added]) -> Version:
    return min(one.use.removed for one in added if one.use.removed)
