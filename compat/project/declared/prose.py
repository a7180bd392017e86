"""Floors stated in a README or an install guide, or in any other file that the matrix names."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet

from compat.frameworks import Framework
from compat.project.declared.declaration import Declaration, Kind
from compat.system.textfile import TextFile

_HEADING = re.compile(r"(?m)^#{1,6} .*|^\S.*(?=\r?\n[=~^-]{3,}\r?$)")
_HISTORY = re.compile(r"news|change\s?log|what.s new|release notes|history|updates|known issues|faq|troubleshoot", re.I)
_ABOUT_A_FEATURE = re.compile(
    r"optional|recommend|\b(if|when|since|to use|to enable|for best|for better|users|only)\b", re.I
)
_ABOUT_INSTALLING = re.compile(
    r"install|requi[rs]|depend|support|compatib|need|tested|set ?up|getting started|\b(works?|runs?) (with|on)\b", re.I
)
_RELEASE = r"[\s*`_\[<>=~]*v?\d+\.[\dx*]+[\w.*+-]*"
_NAMES_A_RELEASE = re.compile(
    rf"\|{_RELEASE}[^|]*\|"  # at the start of a table's cell
    rf"|^[\s|*+-]*((?!python|cuda|rocm|gcc)[\w.`*-]+ )?{_RELEASE}[*`\]]*"
    r"(:|\s{2}|\s+(\||-|\(|needs?|needed|requir|support|works?|and (earlier|older|before)|or (earlier|older)))",
    re.IGNORECASE,
)
_IS_A_RELEASE = re.compile(r"[\s#*\[-]*((version|release) )?v?\d+\.\d[\w.]*\]?\s*($|[(:-])", re.IGNORECASE)
"""As a heading, or as the cell before another in a table of reStructuredText."""
_OF_THE_PAST = re.compile(r"(?i)\b(older|previous|earlier|legacy|used to)\b|\binstall +\S+(==|<)\d")
_CAPS = re.compile(r"( ?, ?(<=?|!=) ?\d+(\.\d+)*)+")
_GAP = r"[ \t*`_]*"


def read(framework: Framework, file: TextFile) -> Iterator[Declaration]:
    """Yields the floors. Of those that are each for one release of the project, only the highest speaks of today."""
    found = list(_stated(framework, file))
    newest = max((one for one in found if one.is_of_a_release), key=lambda one: one.version, default=None)
    yield from (one for one in found if one is newest or not one.is_of_a_release)


def _stated(framework: Framework, file: TextFile) -> Iterator[Declaration]:
    names = "|".join(map(re.escape, framework.spellings))
    pattern = (
        rf"(?P<least>at least )?(?<![\w/.-])(?:{names})(?:\]\([^)\s]*\)|\[[\w,-]+\])?[ \t*`_:(]*(?:version{_GAP})?"
        rf"(?P<sign>>=|\u2265|&gt;=|at least)?{_GAP}v?(?P<floor>\d+(?:\.\d+)+)"
        rf"(?P<plus>\+(?!\w)|{_GAP},? ?\(?(?:and|or) (?:above|later|newer|higher|greater|up)\b)?"
    )
    text = file.text
    headings = [(found.start(), found[0]) for found in _HEADING.finditer(text)]
    for found in re.finditer(pattern, text, re.IGNORECASE):
        if not (found["least"] or found["sign"] or found["plus"]):
            continue
        line = file.line_at(found.start("floor"))
        before = re.split(r"\.\s", text[file.line_starts[line - 1] : found.start()])[-1]
        after = re.split(r"\.\s|\n", text[found.end() : found.end() + 200])[0]
        heading = next((title for start, title in reversed(headings) if start < found.start()), "")
        in_comment = text.rfind("<!--", 0, found.start()) > text.rfind("-->", 0, found.start())
        stands_alone = len(re.findall(r"[A-Za-z]{2,}", f"{before} {after}")) <= 4
        if not (stands_alone or _ABOUT_INSTALLING.search(f"{heading} {before} {after.replace('needs', '')}")):
            continue
        if not (in_comment or _HISTORY.search(heading) or _ABOUT_A_FEATURE.search(f"{before} {after}")):
            floor = found["floor"]
            caps = _CAPS.match(text, found.end())
            bound = f">={floor}" + (re.sub(r"\s", "", caps[0]) if caps else "")
            stated = Declaration(file.path, line, Kind.DOCS, framework.name, bound, floor, ">=", SpecifierSet(bound))
            is_of_a_release = _is_of_a_release(file, line, found.start(), after, heading)
            yield replace(stated, span=found.span("floor"), is_of_a_release=is_of_a_release)


def _is_of_a_release(file: TextFile, line: int, start: int, after: str, heading: str) -> bool:
    """Returns whether the text around a floor ties it to one release of the project."""
    starts = file.line_starts
    around = f"{file.text[starts[line - 1] : start]}|{after}"
    if _NAMES_A_RELEASE.search(around) or _OF_THE_PAST.search(around):
        return True
    above = file.text[starts[max(line - 2, 0)] : starts[line - 1]]
    return bool(_IS_A_RELEASE.match(heading) or _IS_A_RELEASE.match(above))
