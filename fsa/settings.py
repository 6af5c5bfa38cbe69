"""The two presets: named values for the one implementation."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """What learning needs besides the photos. `FSA` documents those that it takes as parameters."""

    n_parts: int = 3
    n_latent: int = 12
    local: bool = False
    n_colours: int = 40
    n_classes: int = 4
    concentration: float | None = 10.0
    temper: float = 0.75
    shrinkage: float = 0.02
    smoothness: float = 1.0
    n_init: int = 1


PRESETS = {
    "default": Settings(),
    "paper": Settings(n_latent=8, n_colours=50, n_classes=100, concentration=None),
}
