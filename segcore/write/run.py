"""Fit or segment, and write the run's folder: what the `fit` and `segment` commands do."""

import json
import os
import platform
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.base import clone

from segcore.errors import InputError
from segcore.model.estimator import Segmenter
from segcore.model.parameters import FREE_PARAMETERS
from segcore.model.sources import as_sources
from segcore.place.subject import Source
from segcore.write.run_files import Run, read_run
from segcore.write.run_folder import (
    FORMAT,
    INFO,
    MODEL,
    RunFolder,
    as_json,
    is_finished,
    read_info,
    write_json,
)
from segcore.write.run_inputs import Inputs, gather, model_digest
from segcore.write.run_results import Exports, ResultWriter

_PACKAGES = ("fsa-pcaseg", "numpy", "scipy", "numba", "scikit-learn", "pillow")


def fit_run(
    model: Segmenter,
    photos: Any,
    folder: str | os.PathLike,
    *,
    masks: Any = None,
    boxes: Any = None,
    cutouts: bool = False,
    coco: bool = False,
    overwrite: bool = False,
    resume: bool = False,
) -> Run:
    """Fit a copy of `model`, segment the photos with it, and write everything to `folder`.

    Parameters
    ----------
    model
        An `FSA` or a `PCASeg`. The fitted copy is saved at the result's `model_path`.
    photos, masks, boxes
        As `fit` takes them, or the paths of their folders and files.
    cutouts, coco
        Also write RGBA cut-outs, or the masks as COCO JSON.
    overwrite
        Replace the run in `folder`, once the new one is complete.
    resume
        Continue an interrupted call that had the same arguments.
    """
    model.check_params()
    inputs, output, exports = gather(photos, masks, boxes), RunFolder(Path(folder)), Exports(cutouts, coco)
    info = _describe("fit", model, inputs, exports)
    with _opened(output, info, inputs, [MODEL, *exports.files(inputs.photos)], overwrite, resume) as todo:
        if todo:
            fitted, sources = _fitted(model, inputs, output, info)
            _write_results(
                ResultWriter(fitted, inputs, output.stage, exports), sources, output, info, [MODEL]
            )
    return read_run(folder)


def segment_run(
    model: Segmenter,
    photos: Any,
    folder: str | os.PathLike,
    *,
    boxes: Any = None,
    cutouts: bool = False,
    coco: bool = False,
    overwrite: bool = False,
    resume: bool = False,
) -> Run:
    """Segment photos with a fitted `model`, and write the results to `folder`. See `fit_run`."""
    model.check_params()
    inputs, output, exports = gather(photos, None, boxes), RunFolder(Path(folder)), Exports(cutouts, coco)
    if (output.path / MODEL).exists():
        raise InputError(f"{folder} holds a fitted model, which would be lost. Choose another folder.")
    info = _describe("segment", model, inputs, exports)
    info["digests"]["model"] = model_digest(model)
    with _opened(output, info, inputs, exports.files(inputs.photos), overwrite, resume) as todo:
        if todo:
            _write_results(
                ResultWriter(model, inputs, output.stage, exports), _sources(inputs), output, info, []
            )
    return read_run(folder)


def _describe(command: str, model: Segmenter, inputs: Inputs, exports: Exports) -> dict[str, Any]:
    """The start of `run.json`, as it reads back."""
    info = {
        "format": FORMAT,
        "status": "unfinished",
        "command": command,
        "model": type(model).__name__,
        "parameters": model.get_params(),
        "seed": model.random_state,
        "n_photos": len(inputs.photos),
        **{role: inputs.sources.get(role) for role in ("photo_folder", "masks", "boxes")},
        "mask_rule": getattr(inputs.masks, "rule", None),
        "exports": asdict(exports),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "timings": {},
        "skipped": inputs.skipped,
        "digests": inputs.digests(),
    }
    return json.loads(as_json(info))


@contextmanager
def _opened(
    output: RunFolder, info: dict[str, Any], inputs: Inputs, files: list[str], overwrite: bool, resume: bool
) -> Iterator[bool]:
    """Claim the folder for a new or a resumed run, and say whether anything is left to do."""
    inputs.check_visible(output.path)
    output.check_free(may_replace=overwrite or resume)
    with output.claim():
        output.check_spares(inputs.paths(), files)
        staged, published = read_info(output.stage), read_info(output.path)
        if resume and staged:
            _check_unchanged(staged, info, output.path)
            info["timings"] = staged["timings"]
            yield True
        elif is_finished(published) and resume and not overwrite:
            _check_unchanged(published, info, output.path)
            yield False
        else:
            output.check_free(may_replace=overwrite or resume)
            output.start(info)
            yield True


def _check_unchanged(then: dict[str, Any], now: dict[str, Any], folder: Path) -> None:
    before, after = _settings(then), _settings(now)
    if changed := sorted(name for name in before | after if before.get(name) != after.get(name)):
        raise InputError(
            f"Cannot resume {folder}, because these have changed: {', '.join(changed)}. "
            "Restore them, or pass --overwrite without --resume to start again."
        )


def _settings(info: dict[str, Any]) -> dict[str, Any]:
    """All that decides a run's result."""
    parameters = {name: value for name, value in info["parameters"].items() if name not in FREE_PARAMETERS}
    return (
        {"command": (info["model"], info["command"])}
        | parameters
        | info["exports"]
        | info["digests"]
        | info["versions"]
    )


def _fitted(
    model: Segmenter, inputs: Inputs, output: RunFolder, info: dict[str, Any]
) -> tuple[Segmenter, list[Source]]:
    path = output.stage / MODEL
    if path.exists():
        free = {name: getattr(model, name) for name in FREE_PARAMETERS}
        return model.load(path).set_params(**free), _sources(inputs)
    if model.verbose and info["mask_rule"]:
        print(info["mask_rule"], flush=True)
    with _timed(info, "fit"):
        checkpoint = output.stage / "checkpoint.npz"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Left out of the fit")  # the run lists such photos itself
            model = clone(model)
            sources = model.fit_sources(inputs.photos, inputs.masks, inputs.boxes, checkpoint)
    write_json(output.stage / INFO, info)
    model.save(path)
    return model, sources


def _sources(inputs: Inputs) -> list[Source]:
    return as_sources(inputs.photos, None, inputs.boxes)


def _write_results(
    writer: ResultWriter, sources: list[Source], output: RunFolder, info: dict[str, Any], more: list[str]
) -> None:
    model = writer.model
    with _timed(info, "segment"):
        writer.segment(sources)
    info["skipped"] |= writer.skipped
    info |= {"status": "finished", "n_photos": len(writer.kept), "converged": model.converged_}
    info["history"] = [float(value) for value in model.history_]
    with _timed(info, "report"):
        writer.finish(info)
    output.publish(info, [*more, *writer.exports.files(writer.kept)])


@contextmanager
def _timed(info: dict[str, Any], stage: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    info["timings"][stage] = round(time.perf_counter() - start, 3)
