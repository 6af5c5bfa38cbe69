"""The data and evaluation core that `fsa` and `pcaseg` share."""

from segcore._lazy import lazy_exports

_HOMES = {
    "InputError": "segcore.errors",
    "Placement": "segcore.place.placement",
    "Segmentation": "segcore.model.records",
    "classify": "segcore.score.classify",
    "compare": "segcore.score.compare",
    "fit_run": "segcore.write.run",
    "load_boxes": "segcore.read.tables",
    "load_caltech": "segcore.read.datasets",
    "load_horses": "segcore.read.datasets",
    "load_images": "segcore.read.photos",
    "load_labels": "segcore.read.tables",
    "load_masks": "segcore.read.masks",
    "load_people": "segcore.read.datasets",
    "make_cars": "segcore.read.cars",
    "plot_confusion": "segcore.draw.confusion",
    "plot_grid": "segcore.draw.latents",
    "plot_morph": "segcore.draw.latents",
    "plot_overlays": "segcore.draw.overlays",
    "plot_samples": "segcore.draw.latents",
    "plot_sweep": "segcore.draw.latents",
    "read_run": "segcore.write.run_files",
    "segment_run": "segcore.write.run",
    "write_coco": "segcore.read.coco",
    "write_comparison": "segcore.draw.comparison",
}
__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
