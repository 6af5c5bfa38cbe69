"""Stream a model's results into a folder, in constant memory, from wherever an earlier attempt stopped."""

import csv
import json
import os
import shutil
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TextIO

from joblib import cpu_count, effective_n_jobs

from segcore.draw.report import Report
from segcore.errors import InputError
from segcore.model.estimator import Segmenter
from segcore.model.progress import tracked
from segcore.model.records import Segmentation
from segcore.read.coco import write_coco
from segcore.read.photos import Photo
from segcore.write.atomic import atomic_path
from segcore.write.run_files import open_table, read_mask, table_header, table_row, write_cutout, write_mask
from segcore.write.run_folder import COCO, CUTOUTS, MASKS, REPORT, TABLE, write_json
from segcore.write.run_inputs import Inputs

CHECKPOINT_SECONDS = 20.0
_PROGRESS, _ROWS = "progress.json", "rows"


@dataclass(frozen=True)
class Exports:
    """Which of the optional files are written."""

    cutouts: bool
    coco: bool

    def files(self, photos: Sequence[Photo]) -> list[str]:
        """Every result file, as a path within the run."""
        folders = [MASKS, CUTOUTS] if self.cutouts else [MASKS]
        pictures = [f"{folder}/{photo.name}.png" for folder in folders for photo in photos]
        return [TABLE, REPORT, *([COCO] if self.coco else []), *pictures]


class ResultWriter:
    """Writes the results for `inputs` into `folder`. `skipped` says why a file has none."""

    def __init__(self, model: Segmenter, inputs: Inputs, folder: Path, exports: Exports) -> None:
        self.model, self.inputs, self.folder, self.exports = model, inputs, folder, exports
        self.report = Report(model, len(inputs.photos))
        self.skipped: dict[str, str] = {}
        self._n_done = self._table_size = 0
        self._pending: deque[Future] = deque()
        if (folder / _PROGRESS).exists():
            self._restore()

    @property
    def kept(self) -> list[Photo]:
        return [photo for photo in self.inputs.photos if photo.file_name not in self.skipped]

    def segment(self) -> None:
        """Write each remaining photo's pictures and row."""
        n_writers = min(effective_n_jobs(self.model.n_jobs), cpu_count())
        saved_at = time.monotonic()
        with self._open_table() as table, ThreadPoolExecutor(n_writers) as writers:
            rows = csv.writer(table)
            for photo, segmentation in self._remaining():
                self._pending.append(writers.submit(self._write_pictures, photo, segmentation))
                self._wait(leaving=2 * (n_writers - 1))
                rows.writerow(table_row(segmentation, self.model.n_parts_))
                self.report.add(segmentation)
                if time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                    self._checkpoint(table)
                    saved_at = time.monotonic()
            self._wait(leaving=0)
        if not self.kept:
            raise InputError(f"None of the photos can be read. {next(iter(self.skipped.values()))}")

    def finish(self, info: dict[str, Any]) -> None:
        """Write the files that cover all the photos."""
        self.report.write(self.folder / REPORT, info)
        if self.exports.coco:
            masks = ((p.file_name, read_mask(self.folder / MASKS / f"{p.name}.png")) for p in self.kept)
            write_coco(self.folder / COCO, masks)
        with atomic_path(self.folder / TABLE) as temporary:
            shutil.copyfile(self.folder / _ROWS, temporary)

    def _remaining(self) -> Iterator[tuple[Photo, Segmentation]]:
        photos, boxes, start = self.inputs.photos, self.inputs.boxes, self._n_done
        if start == len(photos):
            return
        boxes = None if boxes is None else boxes[start:]
        results = self.model.segment(photos[start:], boxes=boxes, on_error=self._skip)
        for segmentation in tracked(results, "Segmenting", len(photos) - start, self.model.verbose):
            while photos[self._n_done].name != segmentation.name:
                self._n_done += 1
            photo = photos[self._n_done]
            self._n_done += 1
            self.skipped.pop(photo.file_name, None)  # an earlier attempt may have failed to read it
            yield photo, segmentation

    def _skip(self, photo: Photo, error: InputError) -> None:
        self.skipped[photo.file_name] = str(error)

    def _write_pictures(self, photo: Photo, segmentation: Segmentation) -> None:
        write_mask(self.folder / MASKS / f"{photo.name}.png", segmentation.labels)
        if self.exports.cutouts:
            write_cutout(self.folder / CUTOUTS / f"{photo.name}.png", photo, segmentation.labels)

    def _wait(self, leaving: int) -> None:
        while len(self._pending) > leaving:
            self._pending.popleft().result()

    def _open_table(self) -> TextIO:
        """The rows so far, without any that were written after the checkpoint."""
        (self.folder / _ROWS).touch()
        os.truncate(self.folder / _ROWS, self._table_size)
        table = open_table(self.folder / _ROWS, "a")
        if not self._table_size:
            csv.writer(table).writerow(table_header(self.model.n_latent_, self.model.n_parts_))
        return table

    def _checkpoint(self, table: TextIO) -> None:
        self._wait(leaving=0)
        table.flush()
        os.fsync(table.fileno())
        progress = {"n_done": self._n_done, "table_size": table.tell(), "skipped": self.skipped}
        write_json(self.folder / _PROGRESS, progress | {"report": self.report.state()})

    def _restore(self) -> None:
        progress = json.loads((self.folder / _PROGRESS).read_bytes())
        self._n_done, self._table_size = progress["n_done"], progress["table_size"]
        self.skipped = progress["skipped"]
        self.report.restore(progress["report"])
