"""A worker's share of a run: from one photo to all that is written about it, which is small to send."""

from dataclasses import dataclass

from segcore.draw.cards import Entry, Request
from segcore.model.stages import Stages
from segcore.place.subject import Source
from segcore.write.run_files import cutout_png, mask_png, table_row
from segcore.write.run_folder import CUTOUTS, MASKS


@dataclass(frozen=True)
class Record:
    """The photo's PNG for each folder, its row in the table and its entry in the report."""

    pictures: dict[str, bytes]
    row: list[str]
    entry: Entry


def make_record(stages: Stages, cutouts: bool, source: Source, request: Request) -> Record:
    segmentation = stages.segment(source)
    pictures = {MASKS: mask_png(segmentation.labels)}
    if cutouts:
        pictures[CUTOUTS] = cutout_png(source.photo, segmentation.labels)
    return Record(pictures, table_row(segmentation, request.n_labels - 1), request.fill(segmentation))
