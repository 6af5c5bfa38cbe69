"""A run's folder, changed so that no failure loses anything.

A run is built in the hidden `.unfinished` folder, and renamed into place once it is complete. `run.json`
lists the files that a run wrote, and no others are ever replaced or removed.
"""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock, Timeout

from segcore.errors import InputError
from segcore.write.atomic import PARTIAL_PREFIX, atomic_path

FORMAT = "fsa-pcaseg run 1"
INFO, MODEL, TABLE, REPORT, COCO = "run.json", "model.npz", "latents.csv", "report.html", "coco.json"
MASKS, CUTOUTS = "masks", "cutouts"
_OUTPUTS = (MODEL, TABLE, REPORT, COCO, MASKS, CUTOUTS)
_NEEDED_KEYS = {"command", "model", "parameters", "photo_folder", "masks", "mask_rule", "exports", "digests"}


def read_info(folder: Path) -> dict[str, Any]:
    """The content of a folder's `run.json`, which is empty if there is none."""
    path = folder / INFO
    if not path.is_file():
        return {}
    with suppress(ValueError):
        info = json.loads(path.read_bytes())
        if isinstance(info, dict) and info.get("format") == FORMAT and info.keys() >= _NEEDED_KEYS:
            return info
    raise InputError(f"{path} is damaged, or was written by another program or version. Use another folder.")


def write_json(path: Path, content: dict[str, Any]) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(as_json(content), encoding="utf-8")


def as_json(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=1, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def is_finished(info: dict[str, Any]) -> bool:
    return info.get("status") == "finished"


class RunFolder:
    """Where a run goes. `stage` is where it is built."""

    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self.stage = self.path / ".unfinished"

    def check_free(self, may_replace: bool) -> None:
        """Refuse a folder in which a new run would replace something."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file. The output must be a folder.")
        info = read_info(self.path)
        if info and not may_replace:
            state, remedy = ("a", "") if is_finished(info) else ("an unfinished", "--resume to continue it, ")
            raise InputError(
                f"{self.path} already holds {state} run. "
                f"Pass {remedy}--overwrite to replace it, or choose another folder."
            )
        if not info:
            self._refuse_strangers(_OUTPUTS, own=set())

    def check_spares(self, inputs: Iterable[Path], files: Iterable[str]) -> None:
        """Refuse to write `files` if that would replace an input, or a file that no run wrote."""
        places = [(self.path / name).resolve() for name in _OUTPUTS if (self.path / name).exists()]
        for path in inputs if places else ():
            real = path.resolve()
            if real == self.path.resolve() or any(real.is_relative_to(place) for place in places):
                raise InputError(
                    f"Writing to {self.path} would replace the input {path}. Choose another folder."
                )
        self._refuse_strangers(files, own=_own_files(read_info(self.path)))

    def _refuse_strangers(self, files: Iterable[str], own: set[str]) -> None:
        for name in files:
            if name not in own and (self.path / name).exists():
                raise InputError(
                    f"{self.path / name} was not written by a run, so it is not replaced. "
                    "Move it, or choose another folder."
                )

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other writers out. A failure before any work is saved leaves the folder as it was."""
        is_new = not self.path.exists()
        self.stage.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.stage / "lock", blocking=False)
            lock.acquire()
        except Timeout:
            raise InputError(
                f"Another command is writing to {self.path}. Wait, or choose another folder."
            ) from None
        try:
            if is_finished(read_info(self.stage)):
                self._move_into_place()
            yield
        finally:
            lock.release()
            if {path.name for path in self.stage.iterdir()} <= {INFO, "lock"}:
                self._abandon(is_new)

    def _abandon(self, is_new: bool) -> None:
        shutil.rmtree(self.stage)
        if "files" not in read_info(self.path):
            (self.path / INFO).unlink(missing_ok=True)
        if is_new and not any(self.path.iterdir()):
            self.path.rmdir()

    def start(self, info: dict[str, Any]) -> None:
        """Begin from nothing, and mark the folder as a run so that it is not taken for photos."""
        (self.stage / INFO).unlink(missing_ok=True)
        self._clear_stage()
        if "files" not in read_info(self.path):
            write_json(self.path / INFO, info)
        write_json(self.stage / INFO, info)

    def publish(self, info: dict[str, Any], files: list[str]) -> None:
        """Replace the earlier run, if any, with the staged `files`."""
        self._refuse_strangers(files, own=_own_files(read_info(self.path)))
        write_json(self.stage / INFO, info | {"status": "finished", "files": files})
        self._move_into_place()

    def _move_into_place(self) -> None:
        """Can be repeated, so the next command completes it if this one is killed."""
        info = read_info(self.stage)
        old_files, files = _own_files(read_info(self.path)), _own_files(info)
        write_json(self.path / INFO, info | {"status": "unfinished", "files": sorted(old_files)})
        for name in old_files - files:
            (self.path / name).unlink(missing_ok=True)
            with suppress(OSError):
                for parent in PurePath(name).parents[:-1]:
                    (self.path / parent).rmdir()
        for parent in {PurePath(name).parent for name in files}:
            (self.path / parent).mkdir(parents=True, exist_ok=True)
        for name in files:
            if (self.stage / name).exists():
                (self.stage / name).replace(self.path / name)
        (self.stage / INFO).replace(self.path / INFO)
        self._clear_stage()
        for leftover in self.path.glob(f"{PARTIAL_PREFIX}*.json"):
            leftover.unlink()

    def _clear_stage(self) -> None:
        for path in list(self.stage.iterdir()):
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != "lock":
                path.unlink()


def _own_files(info: dict[str, Any]) -> set[str]:
    """The listed files that a run can have written. `run.json` may have been edited."""
    return {
        name
        for name in info.get("files", ())
        if name.split("/")[0] in _OUTPUTS and ".." not in PurePath(name).parts
    }
