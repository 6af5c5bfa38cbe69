"""The commands that score runs: `classify` and `compare`."""

import csv
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, echo

from segcore.cli import options
from segcore.cli.outputs import check_picture, check_replaceable, save_picture
from segcore.errors import InputError

if TYPE_CHECKING:
    from segcore.score.compare import Comparison
    from segcore.write.run_files import Run


def classify(
    run: options.RunPath,
    labels: options.Labels = None,
    folds: Annotated[
        int | None, Option(metavar="K", help="The number of folds. [default: leave one out; 5 beyond 100]")
    ] = None,
    groups: Annotated[bool, Option(help="Keep the photos of each group in one fold.")] = True,
    seed: options.Seed = 0,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="PICTURE", help="Also draw the confusion matrix.")
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Cross-validate an SVM that names classes from v alone."""
    from segcore.score.classify import classify as cross_validate
    from segcore.write.run_files import read_run

    results = read_run(run)
    if output:
        check_picture(output, overwrite, results)
    classes, families = read_classes(results, labels)
    if not any(classes):
        raise InputError("The photos are not in sub-folders, so they have no classes. Pass --labels CSV.")
    families = families if groups else None
    found = cross_validate(results.v, classes, families, n_folds=folds, random_state=seed)
    n_right, n = found.confusion.trace(), len(found.truth)
    scheme = "leave-one-out" if found.n_folds == n else f"{found.n_folds} folds"
    scheme += ", groups held out" if families else ""
    echo(f"Accuracy: {found.accuracy:.1%} ({n_right} of {n}), {scheme}")
    echo(f"Chance: {found.chance:.1%}, by always naming the commonest class\n")
    rows = [[name, *map(str, counts)] for name, counts in zip(found.classes, found.confusion, strict=True)]
    echo(format_table(["true \\ predicted", *found.classes], rows))
    if n < len(classes):
        echo(f"Photos left out because they have no label: {len(classes) - n}.", err=True)
    if output:
        from segcore.draw.confusion import plot_confusion

        save_picture(plot_confusion(found), output)


def compare(
    methods: Annotated[
        list[Path], Argument(metavar="RUN_OR_MASK_DIR...", help="Runs, or any tool's masks or COCO files.")
    ],
    truth: Annotated[Path, Option(metavar="DIR", help="The true masks, or a COCO file.")],
    images: Annotated[
        Path | None, Option(metavar="DIR", help="The photos. [default: the first run's]")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="A folder for the page and scores, or an .html file."),
    ] = None,
    common_only: Annotated[
        bool, Option("--common-only", help="Score only the photos for which every method has a mask.")
    ] = False,
    jobs: options.Jobs = -1,
    overwrite: options.Overwrite = False,
) -> None:
    """Score runs, or any tool's masks, against the truth."""
    from segcore.score.compare import compare as score

    page, table = output, None
    if output and output.suffix.lower() != ".html":
        page, table = output / "comparison.html", output / "scores.csv"
    for path in filter(None, (page, table)):
        check_replaceable(path, overwrite, inputs=())
    comparison = score(methods, truth, images, common_only=common_only, n_jobs=jobs)
    _print_comparison(comparison)
    if table:
        _write_scores(table, comparison)
    if page:
        from segcore.draw.comparison import write_comparison

        write_comparison(page, comparison)
        echo(f"\nOpen {page}")


def read_classes(run: "Run", labels: Path | None) -> tuple[Sequence[str | None], Sequence[str | None] | None]:
    """Each photo's class and group, from a CSV file or else from its sub-folder."""
    from segcore.read.tables import load_labels

    if labels:
        return load_labels(labels, run.names)
    return ["/".join(PurePosixPath(name).parts[:-1]) or None for name in run.names], None


def format_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table that lines up as plain text too."""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def _print_comparison(comparison: "Comparison") -> None:
    from segcore.score.compare import MEASURES

    for note in comparison.notes:
        echo(note, err=True)
    rows = [
        [
            method,
            *(f"{100 * comparison.mean(measure)[index]:.1f}" for measure in MEASURES),
            str(missing.sum()),
        ]
        for index, (method, missing) in enumerate(zip(comparison.methods, comparison.missing, strict=True))
    ]
    echo(format_table([f"Mean of {len(comparison.names)} photos, %", *MEASURES.values(), "Missing"], rows))
    pairs: dict[tuple[str, str], list[str]] = {}
    for each in comparison.differences():
        cell = f"{100 * each.mean:+.1f} [{100 * each.low:+.1f}, {100 * each.high:+.1f}]"
        pairs.setdefault((each.first, each.second), []).append(cell)
    if pairs:
        rows = [[" minus ".join(pair), *cells] for pair, cells in pairs.items()]
        echo("\n" + format_table(["Difference [95% interval]", *MEASURES.values()], rows))


def _write_scores(path: Path, comparison: "Comparison") -> None:
    from segcore.read.tables import guard
    from segcore.write.atomic import atomic_path
    from segcore.write.run_files import open_table

    with atomic_path(path) as temporary, open_table(temporary, "w") as file:
        table = csv.writer(file)
        table.writerow(["image", "method", *comparison.scores, "missing"])
        for i, method in enumerate(comparison.methods):
            for j, name in enumerate(comparison.names):
                scores = (f"{scores[i, j]:.6f}" for scores in comparison.scores.values())
                table.writerow([guard(name), guard(method), *scores, int(comparison.missing[i, j])])
