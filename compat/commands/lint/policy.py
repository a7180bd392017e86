"""What a support policy lets a project drop. It is the one rule that asks the index."""

from datetime import date

from packaging.version import Version

from compat import frameworks
from compat.history import support
from compat.matrix import indexes
from compat.matrix.config import Matrix
from compat.results.policy import Policy
from compat.system.errors import Unavailable


def advice(matrix: Matrix, name: str, policy: Policy, floor: Version, today: date) -> str:
    try:
        index = indexes.of(frameworks.get(name), matrix.settings(name), matrix.root)
        every = support.minors(index, name, policy)
    except Unavailable as error:
        return f"could not tell what the policy ({policy.text}) lets go: {error}"
    own = [minor for minor in every if minor.number >= support.minor_of(floor)]
    if policy.months and len(own) > 1 and not own[0].ends:
        return f"could not tell what the policy ({policy.text}) lets go: the index gives no dates"
    ended = [minor for minor in own if minor.has_ended(today)]
    kept = [minor for minor in own if not ended or minor.number > ended[-1].number]
    if ended:
        span = " to ".join(dict.fromkeys(map(_short, (ended[0], ended[-1]))))
        since = f", since {ended[-1].ends}" if ended[-1].ends else ""
        return f"by the policy ({policy.text}), {name} {span} may be dropped{since}: {_how(name, kept[0])}"
    lacking = [minor for minor in every if minor not in own and not minor.has_ended(today)]
    if lacking and (policy.releases or lacking[0].ends):
        return f"the policy ({policy.text}) still covers {name} {_short(lacking[0])}, which the floor leaves out"
    if own and own[0].ends:
        return f"by the policy ({policy.text}), {name} {_short(own[0])} may be dropped from {own[0].ends}"
    return f"by the policy ({policy.text}), no release of {name} may be dropped before the next one comes"


def _how(name: str, floor: support.Minor) -> str:
    return f"`compat fix --guards --to {name}=={floor.first}`"


def _short(minor: support.Minor) -> str:
    return ".".join(map(str, minor.number))
