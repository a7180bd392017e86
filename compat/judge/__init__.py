"""Whose fault a failure is, and what that means for the declared bound. It reads no file and starts no process.

The whole policy of blame, in reading order:

    attempt.py    what an attempt saw, and the conditions under which it ran
    lookups.py    what the judge may ask about other releases
    evidence.py   what has been gathered, and how the judge asks for more
    failures.py   what one failure says by itself; logs/ reads logs for it
    releases.py   the same failure, held against the other releases
    between.py    from versions that fail and versions that work, to the package and its two releases
    bare.py       what the framework itself needs of other packages
    restarts.py   the attempts that do not count, and what is tried in their place
    findings.py   what a result says of all that a plain install does not get
    case.py       one attempt's verdict, and the failures in it that are still open
    narrow.py     when an experiment can run only what failed
    chance.py     the trials that rule out chance
    dependencies.py  whether another package is the cause
    inherited.py  which failures the base of a change has too
    base.py       the verdict on what a change adds
    causes.py     the other causes of a cell that fails in several ways
    verdict.py    `judge`, and the experiments that settle those
    search.py     what a search for the floor may conclude
    drift.py      from verdicts to drift; merging.py joins reports
"""
