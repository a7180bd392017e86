"""The command line: the only code that prints."""

import importlib
import os
import signal
import sys
import threading
from collections.abc import Sequence
from types import FrameType

from compat.system import collector
from compat.system.errors import Unavailable, UsageError


class _Terminated(BaseException):
    pass


def _terminate(number: int, _: FrameType | None) -> None:
    raise _Terminated(number)


def main(argv: Sequence[str] | None = None) -> int:
    with collector.paused():
        from compat.cli import arguments

        try:
            args = arguments.parser().parse_args(argv)
        except SystemExit as stop:
            return int(stop.code or 0)
        from compat.cli import output  # which `--help` does without
    output.tolerate_any_text()
    # As exceptions, so that every block that holds a process or a lock is left in order.
    signals = [signal.SIGTERM, *([signal.SIGHUP, signal.SIGQUIT] if os.name == "posix" else [])]
    on_main = threading.current_thread() is threading.main_thread()
    before = {n: signal.signal(n, _terminate) for n in signals if on_main and signal.getsignal(n) != signal.SIG_IGN}
    try:
        module, _, function = args.command.partition(".")
        with collector.paused():
            command = getattr(importlib.import_module(f"compat.cli.{module}"), function)
        return int(command(args))
    except UsageError as error:
        return output.refuse(args, 2, error.problems)
    except Unavailable as error:
        return output.refuse(args, 3, [output.could_not_tell(error)])
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        return output.refuse(args, 3, [f"could not tell: {error}"])
    except KeyboardInterrupt:
        return output.refuse(args, 130, ["interrupted"])
    except _Terminated as stop:
        return output.refuse(args, 128 + stop.args[0], ["terminated"])
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
