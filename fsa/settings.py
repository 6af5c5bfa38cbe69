"""The two presets: named values for the one implementation."""

from dataclasses import dataclass, replace
from math import inf

from segcore.model.placers import Boxed


@dataclass(frozen=True)
class Settings:
    """What learning needs besides the photos, with the default preset's values. `FSA` describes them."""

    n_parts: int = 3
    n_latent: int = 12
    local: bool = False
    shrinkage: float = 0.02
    smoothness: float = 0.5
    n_colours: int = 40
    n_classes: int = 4
    concentration: float = 30.0
    temper: float = 0.75
    n_init: int = 1
    max_iter: int = 30
    tol: float = 1.5e-3


PRESETS = {
    "default": Settings(),
    "paper": Settings(n_latent=16, n_colours=80, n_classes=300, concentration=inf, temper=0.5, max_iter=12),
}
PAPER_FRAMING = Boxed(canvas_area=3000)


def narrowed(settings: Settings, n_photos: int) -> Settings:
    """With a narrower v for few photos, which the preset's would learn by heart."""
    n_latent = min(settings.n_latent, 2 + n_photos // 10)
    return replace(settings, n_latent=max(n_latent, settings.n_parts if settings.local else 1))
