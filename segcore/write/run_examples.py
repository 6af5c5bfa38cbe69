"""The generated cars as files, for the demo and for trying the commands."""

from pathlib import Path

from PIL import Image

from segcore.read.cars import make_cars
from segcore.write.atomic import atomic_path
from segcore.write.run_files import write_mask


def write_cars(folder: Path, n: int, seed: int = 0, clutter: bool = False) -> tuple[Path, Path]:
    """Write `photos/TYPE/NAME.png` and `masks/TYPE/NAME.png`, and return the two folders.

    Files that exist are left as they are.
    """
    cars = make_cars(n, seed, clutter)
    for index, (photo, label) in enumerate(zip(cars.photos, cars.labels or (), strict=True)):
        photo_path, mask_path = (folder / kind / label / f"{photo.name}.png" for kind in ("photos", "masks"))
        if not photo_path.exists():
            with atomic_path(photo_path) as temporary:
                Image.fromarray(photo.read()).save(temporary, compress_level=1)
        if not mask_path.exists():
            write_mask(mask_path, cars.masks[index])
    return folder / "photos", folder / "masks"
