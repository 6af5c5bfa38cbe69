"""The `fsa` command."""

from collections.abc import Sequence

from segcore.cli.app import run
from segcore.cli.program import Program


def main(arguments: Sequence[str] | None = None) -> None:
    run(Program("fsa", "FSA", "Learn masks, parts and a shape space from a folder of photos."), arguments)
