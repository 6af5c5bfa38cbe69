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
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from joblib import cpu_count

from segcore.draw.report import Report
from segcore.errors import InputError
from segcore.model.estimator import Segmenter
from segcore.model.parallel import n_workers, submit
from segcore.model.progress import tracked
from segcore.model.sources import attempt_each
from segcore.place.subject import Source
from segcore.read.coco import write_coco
from segcore.read.photos import Photo
from segcore.write.atomic import atomic_path, write_bytes
from segcore.write.run_files import open_table, read_mask, table_header
from segcore.write.run_folder import COCO, CUTOUTS, MASKS, REPORT, TABLE, write_json
from segcore.write.run_inputs import Inputs
from segcore.write.run_record import Record, make_record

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

    def segment(self, sources: Sequence[Source]) -> None:
        """Write each remaining photo's pictures and row. `sources` are those of all the photos."""
        n_writers = min(n_workers(self.model.n_jobs), cpu_count())  # a write mostly waits for the disk
        saved_at = time.monotonic()
        with self._open_table() as table, ThreadPoolExecutor(n_writers) as writers:
            rows = csv.writer(table)
            for photo, record in self._remaining(sources[self._n_done :]):
                for folder, picture in record.pictures.items():
                    path = self.folder / folder / f"{photo.name}.png"
                    self._pending.append(submit(writers, write_bytes, path, picture))
                self._wait(leaving=2 * (n_writers - 1))
                rows.writerow(record.row)
                self.report.take(record.entry)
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

    def _remaining(self, sources: Sequence[Source]) -> Iterator[tuple[Photo, Record]]:
        model, stages = self.model, self.model.stages()
        make = partial(make_record, stages, self.exports.cutouts)
        requests = map(self.report.request, range(self._n_done, len(self.inputs.photos)))
        records = attempt_each(make, sources, model.n_jobs, stages.placing.is_portable, requests)
        for source, record in zip(
            tracked(sources, "Segmenting", len(sources), model.verbose), records, strict=True
        ):
            self._n_done += 1
            if isinstance(record, InputError):
                self.skipped[source.photo.file_name] = str(record)
            else:
                yield source.photo, record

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
