"""What the name of a file or a folder suggests. A name is only a guess, which the build and imports overrule."""

import re

NATIVE_SOURCES = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".pyx", ".rs")
HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl")
_TESTS = re.compile(r"_?tests?|test_\w+|\w+_tests?|conftest")
_FOR_DEVELOPERS = re.compile(r"setup|noxfile|_?scripts?|bin|examples?|demos?|benchmarks?|docs?")
_BESIDE = re.compile(
    r"(?i)tests?|testing|examples?|samples?|demos?|tutorials?|notebooks?|bench(marks?)?|docs?|build|dist"
)
_SHOWCASE = re.compile(r"example.*|bench(mark)?_.*")
_TOOLING = re.compile(r"scripts?|tools|ci|dev|experiments|research|recipes|projects")
_FOREIGN = re.compile(
    r"(?i)\..*|_?vendor(ed)?|(third|3rd)[-_]?party|extern(al)?s?|deps|submodules|subprojects|site-packages"
    r"|.*\.(egg|dist)-info"
)


def is_test(name: str) -> bool:
    return bool(_TESTS.fullmatch(name))


def is_for_developers(name: str) -> bool:
    """Returns whether a module or a subpackage of this name is, wherever it lies, unless a user's module imports it."""
    return is_test(name) or bool(_FOR_DEVELOPERS.fullmatch(name))


def is_a_common_word(stem: str) -> bool:
    """Returns whether a name that suggests a developers' folder is, for one file, as likely to be part of an API."""
    return stem in ("benchmark", "demo", "doc", "script")


def is_stray(name: str) -> bool:
    """Returns whether a top-level name is one that wheels get by accident, as from a bare `find_packages()`."""
    return is_for_developers(name) or name in ("testing", "bench", "build", "tools")


# The rest say nothing about a module inside a package.


def is_beside(folder: str) -> bool:
    """Returns whether a folder is about the package, or made from it."""
    return bool(_BESIDE.fullmatch(folder))


def is_foreign(folder: str) -> bool:
    """Returns whether a folder is vendored, or a tool's own."""
    return bool(_FOREIGN.fullmatch(folder))


def is_tooling(folder: str) -> bool:
    """Returns whether a folder at the top holds the developers' programs. The build may still read it."""
    return bool(_TOOLING.fullmatch(folder))


def is_showcase(stem: str) -> bool:
    return bool(_SHOWCASE.fullmatch(stem))
