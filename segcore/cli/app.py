"""Assemble the commands into a program, and turn failures into one message each.

Nothing in this folder imports NumPy until a command runs, so that `--help` answers at once.
"""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any, NoReturn

import typer

from segcore.cli.drawing import grid, modes
from segcore.cli.fitting import demo, fit, segment
from segcore.cli.program import Program
from segcore.cli.scoring import classify, compare
from segcore.errors import InputError


def run(program: Program, arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command that `arguments` name, and exit."""
    _prepare_process()
    try:
        _assemble(program).main(arguments, prog_name=program.name, obj=program)
    except SystemExit as exit_:
        if exit_.code == 130:  # Ctrl-C. An orderly exit can crash a thread that numba is still compiling on.
            sys.stdout.flush()
            os._exit(130)
        raise
    except InputError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except MemoryError:
        sys.exit("Error: Out of memory. Use fewer --jobs, or fewer parts or latents.")
    sys.exit()


def _prepare_process() -> None:
    os.environ["MPLBACKEND"] = "agg"
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # we never use its threads, which spin as they start
    os.environ.setdefault("PYTHONWARNINGS", "ignore:resource_tracker")  # it tidies up aloud after Ctrl-C
    warnings.showwarning = _show_warning
    warnings.filterwarnings("ignore", module="joblib")  # after any error, it warns of unused results
    gc.set_threshold(10_000)  # by default, collecting takes a sixth of the time to import the libraries
    atexit.register(gc.freeze)  # collecting numba's and SciPy's objects at exit would take 0.3 s


def _assemble(program: Program) -> Any:
    app = typer.Typer(
        help=program.summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for command in (demo, fit, segment, grid, modes, classify, compare):
        app.command()(command)
    group: Any = typer.main.get_command(app)
    for built in group.commands.values():
        built.params = [option for option in built.params if option.name not in program.without]
    return group


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    print(f"Warning: {message}", file=sys.stderr)
