"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from segcore.errors import InputError


def _check_jobs(jobs: int) -> int:
    if not 1 <= abs(jobs) <= 1024:
        raise InputError(f"--jobs must be from 1 to 1024, or -1 for all cores, not {jobs}.")
    return jobs


Images = Annotated[Path, Argument(help="A folder of photos of one kind of object.")]
RunPath = Annotated[Path, Argument(help="A folder that `fit` wrote.")]
Output = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
Picture = Annotated[
    Path | None,
    Option("--output", "-o", metavar="PICTURE", help="A .png, .pdf or .svg file. [default: a PNG in RUN]"),
]
Boxes = Annotated[
    Path | None, Option(metavar="CSV", help="Boxes as image,xmin,ymin,xmax,ymax, or a COCO file.")
]
Labels = Annotated[
    Path | None,
    Option(metavar="CSV", help="Classes as image,label and optionally group. [default: sub-folder names]"),
]
Part = Annotated[int | None, Option(metavar="L", min=0, help="Draw only this part. 0 is the background.")]
Cutouts = Annotated[bool, Option("--cutouts", help="Also write each object on a transparent background.")]
Coco = Annotated[bool, Option("--coco", help="Also write the masks as COCO JSON.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="One seed always gives one result.")]
Jobs = Annotated[
    int,
    Option(metavar="N", callback=_check_jobs, show_default=False, help="Cores to use. [default: all cores]"),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread the work over the Dask cluster at this address.")
]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier output.")]
Resume = Annotated[bool, Option("--resume", help="Continue an interrupted run of the same command.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
