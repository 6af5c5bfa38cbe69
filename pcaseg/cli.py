"""The `pcaseg` command."""

from collections.abc import Sequence

from segcore.cli.app import run
from segcore.cli.program import Program


def main(arguments: Sequence[str] | None = None) -> None:
    summary = "Learn masks and a shape space from a folder of photos, by PCA and graph cuts."
    run(Program("pcaseg", "PCASeg", summary, without=("parts", "part")), arguments)
