"""Whether what a name stands for takes a call."""

from compat.history.api import signatures
from compat.history.api.names import Kind, Names, Step, Thing
from compat.history.api.natives import IMPLIED_KEYWORDS
from compat.history.queries import Call, Presence

_MAX_FORWARDS = 3


def function_of(names: Names, step: Step) -> Thing:
    """Returns what runs when the step's thing is called."""
    thing = names.settled(step).thing
    if thing.kind is not Kind.CLASS:
        return thing
    if names.member(thing, "__new__").presence is Presence.PRESENT:
        has_both = names.member(thing, "__init__").presence is Presence.PRESENT
        return Thing() if has_both else names.member(thing, "__new__").thing
    return names.member(thing, "__init__").thing


def takes(names: Names, function: Thing, call: Call, *, is_unbound: bool = False, forwards: int = 0) -> Presence:
    found = []
    for signature in names.signatures(function):
        presence = signature.takes(call)
        if call.positional is not None:
            presence = Presence.PERHAPS if is_unbound and signature.needs_instance else presence
        elif presence is Presence.ABSENT and (
            (function.kind is Kind.NATIVE and call.keywords[0] in IMPLIED_KEYWORDS)
            or any(_may_take(names, function, callee, call, forwards) for callee in signature.forwards)
        ):
            presence = Presence.PERHAPS
        found.append(presence)
    return signatures.best(found)


def _may_take(names: Names, function: Thing, callee: str, call: Call, forwards: int) -> bool:
    """Returns whether a keyword may find a taker in a function that gets `**kwargs`."""
    receiver, _, method = callee.partition(".")
    owner, is_method, _ = function.name.partition(".")
    if is_method and receiver in ("self", "cls", "super") and method:
        step = names.member(Thing(Kind.CLASS, function.module, owner), method, inherited=receiver == "super")
    else:
        step = Step(Presence.PRESENT, names.written_in(function.module, callee))
    target = function_of(names, step)
    if not names.signatures(target):
        # Further down, what cannot be read is no part of the framework: `torch.load` ends in pickle.
        return forwards == 0
    return forwards >= _MAX_FORWARDS or takes(names, target, call, forwards=forwards + 1) is not Presence.ABSENT
