"""Every command and flag. A command's module is imported only when it runs."""

import argparse
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn, TypeVar

from packaging.version import Version

from compat.matrix.config import values
from compat.results.archs import Target
from compat.system.cache import parse_size
from compat.system.errors import did_you_mean

T = TypeVar("T")
Parser = argparse.ArgumentParser
_BASE = "fail only on what is new since the merge base with this branch or commit"


class _Parser(Parser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # An abbreviation that works today would break when a later flag shares its start.
        super().__init__(*args, **{**kwargs, "allow_abbrev": False})
        self.register("action", None, _Once)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self.get_default("argv") is None or "--" not in args:
            return super().parse_known_args(args, namespace)
        parsed, unknown = super().parse_known_args(args[: args.index("--")], namespace)
        parsed.argv = args[args.index("--") + 1 :]
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        if found := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            message = f'unknown "{found[1]}"' + did_you_mean(found[1], re.findall(r"[\w-]+", found[2]))
        super().error(message)


class _Once(argparse.Action):
    """Takes one value. argparse's own would drop all but the last."""

    def __call__(self, parser: Parser, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        given = vars(namespace).setdefault("flags_given", {})
        if flag and given.setdefault(self.dest, values) != values:
            parser.error(f"{flag} is given twice, and takes one value")
        setattr(namespace, self.dest, values)


class _ShowVersion(argparse.Action):
    def __call__(self, parser: Parser, *_: object, **__: object) -> None:
        from importlib import metadata

        print(f"compat {metadata.version('compat-matrix')}")
        parser.exit()


def _checked(parse: Callable[[str], T]) -> Callable[[str], T]:
    def convert(text: str) -> T:
        try:
            return parse(text)
        except ValueError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def _pin(text: str) -> tuple[str, Version]:
    if not (found := re.fullmatch(r"([A-Za-z0-9][\w.-]*)==(.+)", text)):
        raise values.expected("NAME==VERSION", text)
    return re.sub(r"[-_.]+", "-", found[1]).lower(), values.parse_version(found[2])


def _toolkit(text: str) -> str:
    return text if values.parse_toolkit(text)[0].isdigit() else os.path.abspath(text)


def _cells(command: Parser) -> None:
    add = command.add_argument
    add(
        "--arch",
        action="append",
        default=[],
        type=_checked(lambda text: Target.parse([text])),
        help="this arch in place of the matrix's; repeat it for more cells",
    )
    add("--tier", choices=values.TIERS, help="only this tier's cells, with its overrides")
    add("--python", type=_checked(values.parse_python), help="the Python version")
    add("--cuda", type=_checked(_toolkit), help="a CUDA version or toolkit folder")
    add("--rocm", type=_checked(_toolkit), help="a ROCm version or toolkit folder")


def _release(command: Parser) -> None:
    command.add_argument("names", nargs="*", metavar="FRAMEWORK|CELL")
    add = command.add_mutually_exclusive_group().add_argument
    add("--version", type=_checked(values.parse_version), help="this release in place of the floor")
    add("--latest", action="store_true", help="the newest release that the bounds admit")
    add("--installed", action="store_true", help="the release in this environment, which is left unchanged")


def _building(command: Parser) -> None:
    add = command.add_argument
    add("--jobs", type=_checked(lambda text: values.parse_jobs(int(text))), help="how many compilers may run at once")
    add("--timeout", type=_checked(values.parse_duration), help="the time limit of one cell, such as 90m")
    add("--no-cache", action="store_true", help="neither reuse nor keep a wheel")
    add("--refresh", action="store_true", help="build again, and overwrite the kept wheel")
    add("--no-sccache", action="store_true", help="compile without sccache")
    add("-v", "--verbose", action="store_true", help="show each log as it is written")


def _wheels(command: Parser) -> None:
    command.add_argument(
        "--wheel",
        action="extend",
        nargs="+",
        default=[],
        type=Path,
        metavar="FILE",
        help="test these wheels, or those in these folders, unrebuilt, against the bounds in their own metadata",
    )


def parser() -> Parser:
    top = _Parser(prog="compat", description="Checks the torch and jax lower bounds that a native extension declares.")
    top.add_argument("--version", action=_ShowVersion, nargs=0, help="show compat's version")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def shared(command: Parser, *, is_top: bool = False) -> None:
        default = Path(os.environ["COMPAT_MATRIX"]) if os.environ.get("COMPAT_MATRIX") else None
        # Suppressed below the top, or a subcommand's default would undo a flag given before it.
        command.add_argument(
            "--matrix",
            type=Path,
            metavar="FILE",
            default=default if is_top else argparse.SUPPRESS,
            help="default: ./matrix.toml",
        )
        command.add_argument(
            "--json",
            action="store_true",
            default=False if is_top else argparse.SUPPRESS,
            help="print one JSON document",
        )

    def command(name: str, handler: str, text: str, under: Any = commands) -> Parser:
        """`handler` is a module of this package and a function in it."""
        made: Parser = under.add_parser(name, help=text, description=text)
        made.set_defaults(command=handler)
        shared(made)
        return made

    shared(top, is_top=True)
    command("init", "init.run", "write matrix.toml and the noxfile lines").add_argument(
        "names", nargs="*", metavar="FRAMEWORK"
    )

    cells = command("list", "listing.run", "show the cells, with every override applied; with --tier, a pipeline's")
    _release(cells)
    _cells(cells)

    command("lint", "lint.run", "check that declarations, pins and the matrix agree")

    add = command("scan", "scan.run", "find what the source uses that the declared floor lacks").add_argument
    add("names", nargs="*", metavar="FRAMEWORK")
    add(
        "--from",
        dest="start",
        type=_checked(values.parse_version),
        metavar="VERSION",
        help="start here, not at the floor",
    )
    add("--all", dest="every", action="store_true", help="list every name, however many there are")
    add("--base", metavar="REF", help=_BASE)
    add("--tier", choices=values.TIERS, help="take the floors that this tier's overrides acknowledge")
    add("--sarif", type=Path, metavar="FILE", help="also write the findings as SARIF")
    add("--code-quality", type=Path, metavar="FILE", help="also write them as GitLab's code-quality report")

    command("floors", "floors.run", "show what each higher floor would cost and buy").add_argument(
        "names", nargs="*", metavar="FRAMEWORK"
    )

    verifying = command("verify", "verify.run", "build and check the cells")
    for group in (_release, _cells, _building, _wheels):
        group(verifying)
    verifying.add_argument("--pre", action="store_true", help="as --latest, with release candidates")
    verifying.add_argument("--base", metavar="REF", help=_BASE)
    verifying.add_argument(
        "--lowest", action="store_true", help="put the direct dependencies at their lower bounds too"
    )
    verifying.add_argument(
        "--no-control", action="store_true", help="do not try the newest release after an unrecognised failure"
    )

    finding = command("find", "find.run", "find the lowest release that passes")
    finding.add_argument("name", nargs="?", metavar="FRAMEWORK", help="optional with --wheel")
    finding.add_argument("--below", action="store_true", help="also try releases below the declared floor")
    finding.add_argument("--above", action="store_true", help="also find the highest release that passes, beyond a cap")
    finding.add_argument(
        "--pre", dest="candidates", action="store_true", help="as --above, up to the newest release candidate"
    )
    finding.add_argument("--all", action="store_true", help="build every release")
    _cells(finding)
    _building(finding)
    _wheels(finding)

    running = command("run", "run.run", "run a command, or a shell, in a cell's environment with the project built")
    running.usage = "%(prog)s [options] TARGET ... [-- COMMAND ...]"
    running.set_defaults(argv=[])
    running.add_argument("targets", nargs="+", metavar="TARGET", help="a cell, NAME or NAME==VERSION")
    running.add_argument("--lowest", action="store_true", help="with the direct dependencies at their lower bounds")
    running.add_argument("--pre", action="store_true", help="on the newest release, with release candidates")
    _cells(running)
    _building(running)

    add = command("fix", "fix.run", "raise the declarations to the last verified floor").add_argument
    add("--to", action="append", default=[], type=_checked(_pin), metavar="NAME==VERSION", help="this floor instead")
    add("--dry-run", action="store_true", help="show the diff and change nothing")
    add("--lower", action="store_true", help="also lower bounds that are above the floor")
    add("--guards", action="store_true", help="also remove the guards that are dead under the floors")

    add = command("report", "report.run", "merge results and print them").add_argument
    add(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="result files or folders of them; default: this project's last",
    )
    add("--format", choices=("text", "markdown", "html", "junit"), default="text")
    add(
        "--update",
        type=Path,
        metavar="FILE",
        help="rewrite the support table in this Markdown or reStructuredText file",
    )
    add("--check", action="store_true", help="with --update: change nothing, and fail if the table is out of date")

    command("explain", "explain.run", "give cause, blame and remedy for a log").add_argument(
        "log", metavar="LOG", help="a file, or - for standard input"
    )

    add = command("audit", "audit.run", "list a wheel's archs, ABI and undefined symbols").add_argument
    add("wheel", type=Path, metavar="WHEEL")
    add("--against", type=_checked(_pin), metavar="NAME==VERSION", help="also the symbols that this release lacks")
    add(
        "--fail-on",
        choices=("unpinned", "unstable"),
        help="fail for a symbol outside the stable ABI: if the bound admits other feature releases, or always",
    )
    add("--allow", action="append", default=[], metavar="GLOB", help="an unstable symbol that is accepted")

    steps = commands.add_parser("ci", help="write a CI pipeline").add_subparsers(required=True, metavar="COMMAND")
    for service in ("github", "gitlab"):
        pipeline = command(service, "ci.pipeline", f"print the {service} pipeline", steps)
        pipeline.set_defaults(service=service)
        pipeline.add_argument("--install", metavar="SOURCE", help="where the pipeline gets compat: a git URL or a path")
        pipeline.add_argument("--output", type=Path, metavar="FILE", help="the file for --write and --check")
        add = pipeline.add_mutually_exclusive_group().add_argument
        add("--write", action="store_true", help="save it")
        add("--check", action="store_true", help="fail if the saved one is out of date")
    add = command("plan", "ci.make_plan", "a pipeline's first job", steps).add_argument
    add("--outputs", nargs="*", default=[], help="GitHub job outputs to set")
    add("--scan", action="store_true", help="scan before any cell is built")
    add("--base", metavar="REF", help="in a pr run, the scan and the cells fail only on what is new since this")
    command("run", "ci.run", "a pipeline's job for the cell in COMPAT_CELL", steps).add_argument(
        "--unlisted", action="store_true", help="the cells that have no job of their own"
    )
    command("merge", "ci.merge", "a pipeline's last job", steps)

    command("doctor", "doctor.run", "show what this machine can test")
    add = command("cache", "cache.run", "show what is kept between runs, or prune it").add_argument
    add("action", nargs="?", choices=("show", "prune"), default="show")
    add("areas", nargs="*", metavar="AREA", help="prune only these")
    add("--max-size", type=_checked(parse_size), metavar="SIZE", help="prune, oldest first, until the cache fits")
    return top
