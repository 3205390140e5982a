"""The command line. A command is a module with `add_arguments` and `run`, and a one-line docstring.

These modules import NumPy and the rest only inside `run`, so that ``--help`` answers at once.
"""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from evosub.files.output import printable

COMMANDS = ("demo", "fit", "predict", "info", "add", "remove", "compare", "reproduce", "plugins")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # The message may quote file names that the shell filled in.
        self.exit(2, f"{self.prog}: {printable(message)}; see --help\n")


class _Version(argparse.Action):
    """Unlike argparse's own, this looks the version up only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *arguments: Any, **more: Any) -> None:
        from importlib.metadata import version

        print("evosub", version("evosub"))
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a narrow code page may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = _Parser(
        prog="evosub",
        description="Classify sets of images or vectors with evolved subspace methods.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"evosub.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (ImportError, MemoryError, OSError, RuntimeError, TypeError, ValueError) as error:
        lines = (str(error) or type(error).__name__).splitlines()
        if isinstance(error, OSError) and error.filename:
            lines = [f"{error.filename}: {error.strerror}; check the path"]
        print("evosub:", *map(printable, lines), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("evosub: interrupted", file=sys.stderr)
        return 130
    return 0
