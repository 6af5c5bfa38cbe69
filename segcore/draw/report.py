"""report.html: one offline page about a run, gathered a photo at a time in bounded memory."""

import math
import os
from base64 import b64encode
from bisect import insort
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
from PIL import Image

from segcore.draw.cards import LARGE_BUDGET, N_COLOUR_BINS, Card, Entry, Request, main_colours
from segcore.draw.charts import Chart, histogram, line_chart
from segcore.draw.decoder import Decoder, ShapeModel, probe_decoder
from segcore.draw.page import png_uri, write_page
from segcore.draw.paint import hex_colour, paint_parts
from segcore.draw.palette import PALETTE
from segcore.model.records import Segmentation

MAX_CARDS = 5_000
N_DOUBTFUL = 48
MAX_SKIPPED = 500

# Characters of the page. With 2.7 million for the decoder, they leave it under 20 MB.
_SAMPLE_BUDGET = 14_000_000
_LEAST_PICTURES = 1_800
_PER_LATENT = 7

_DIAGNOSTICS = {
    "ess": ("Effective sample size", "How many independent draws of v a photo's chain is worth."),
    "r_hat": ("Split R-hat", "Near 1 when the halves of a chain agree."),
    "shrinks": ("Shrinks per draw", "Proposals that the slice sampler rejects. Few is fast."),
}

_by_confidence = itemgetter("confidence", "index")


class Report:
    """Collects segmentations, and writes the page.

    It keeps a card for every photo, or for evenly spaced ones when there are too many, and large cards for
    the least certain of all. `n_photos` is how many will be added, which sets the size of the pictures.
    """

    def __init__(self, model: ShapeModel, n_photos: int) -> None:
        self._model = model
        room = _SAMPLE_BUDGET // (_LEAST_PICTURES + _PER_LATENT * model.n_latent_)
        self._n_expected = max(n_photos, 1)
        self._n_cards = min(self._n_expected, MAX_CARDS, room)
        self._budget = min(LARGE_BUDGET, _SAMPLE_BUDGET // self._n_cards)
        self._n_added = 0
        self._sample: list[Card] = []
        self._doubtful: list[Card] = []
        self._diagnostics: dict[str, list[float]] = {}
        self._colours = np.zeros((model.n_parts_ + 1, N_COLOUR_BINS, 4))

    def add(self, segmentation: Segmentation) -> None:
        self.take(self.request(self._n_added).fill(segmentation))

    def request(self, index: int) -> Request:
        """What the report may want of the photo at this place in the run. Ask at any time before `take`."""
        n_cards, n_expected = self._n_cards, self._n_expected
        sampled = index < n_expected and index * n_cards % n_expected < n_cards
        wants_large = self._budget < LARGE_BUDGET or n_cards < max(n_expected, index + 1)
        bar = self._doubtful[-1]["confidence"] if len(self._doubtful) == N_DOUBTFUL else math.inf
        return Request(index, self._budget if sampled else 0, bar if wants_large else 0, len(self._colours))

    def take(self, entry: Entry) -> None:
        self._n_added += 1
        if entry.card:
            self._sample.append(entry.card)
            self._colours += entry.colours
        for name, value in entry.diagnostics.items():
            self._diagnostics.setdefault(name, []).append(value)
        if entry.large_card:
            insort(self._doubtful, entry.large_card, key=_by_confidence)
            del self._doubtful[N_DOUBTFUL:]

    def state(self) -> dict[str, Any]:
        """Everything that has been gathered, as JSON-able values."""
        return {
            "n_added": self._n_added,
            "sample": list(self._sample),
            "doubtful": list(self._doubtful),
            "diagnostics": {name: list(values) for name, values in self._diagnostics.items()},
            "colours": self._colours.tolist(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from the `state` of a report with the same model and number of photos."""
        self._n_added = state["n_added"]
        self._sample, self._doubtful = list(state["sample"]), list(state["doubtful"])
        self._diagnostics = {name: list(values) for name, values in state["diagnostics"].items()}
        self._colours = np.array(state["colours"])

    def write(self, path: str | os.PathLike, info: dict[str, Any] | None = None) -> None:
        """Write the page. `info` is the content of run.json, of which any key may be missing."""
        info = info or {}
        cards = sorted({c["index"]: c for c in self._sample + self._doubtful}.values(), key=_by_confidence)
        decoder = probe_decoder(self._model)
        skipped = info.get("skipped") or {}
        write_page(
            path,
            "report.html",
            info=info,
            model_name=type(self._model).__name__,
            n_photos=self._n_added,
            n_sampled=len(self._sample),
            n_doubtful=len(self._doubtful),
            n_latent=self._model.n_latent_,
            aspect=np.clip(np.median([card["aspect"] for card in cards] or 1), 0.6, 2.2),
            n_skipped=len(skipped),
            skipped=list(islice(skipped.items(), MAX_SKIPPED)),
            parts=self._parts(decoder),
            charts=self._charts(info),
            data={"cards": cards, "decoder": _pack(decoder)},
        )

    def _parts(self, decoder: Decoder) -> list[dict[str, Any]]:
        """Each label's shape at v = 0, mean share of a photo and colours. The background comes last."""
        figure = decoder(np.zeros((1, self._model.n_latent_)))[0]
        proba = np.insert(figure, 0, 1 - figure.sum(axis=-1), axis=-1)
        return [
            {
                "label": label,
                "colour": hex_colour(PALETTE[label]),
                "shape": png_uri(Image.fromarray(paint_parts(proba, label))),
                "area": self._colours[label, :, 0].sum() / max(len(self._sample), 1),
                "colours": main_colours(self._colours[label]),
            }
            for label in [*range(1, len(self._colours)), 0]
        ]

    def _charts(self, info: dict[str, Any]) -> list[Chart]:
        history = info.get("history", getattr(self._model, "history_", ()))
        converged = info.get("converged", getattr(self._model, "converged_", False))
        ending = "It converged." if converged else "It ran to its last iteration."
        charts = [
            line_chart("Objective", f"The fit, by iteration. {ending}", history),
            histogram(
                "Confidence", "Low for doubtful masks.", [c["confidence"] for c in self._sample], (0, 1)
            ),
        ]
        for name, values in self._diagnostics.items():
            title, caption = _DIAGNOSTICS.get(name, (name.replace("_", " "), ""))
            charts.append(histogram(title, caption, values))
        return [chart for chart in charts if chart]


def _pack(decoder: Decoder) -> dict[str, Any]:
    """The offset and then each axis's slopes, as little-endian int16 planes with a scale each."""
    planes = np.concatenate([decoder.offset[None], decoder.slopes])
    scales = np.maximum(np.abs(planes).max(axis=(1, 2, 3)), 1e-12) / np.iinfo(np.int16).max
    codes = (planes / scales[:, None, None, None]).round().astype("<i2")
    height, width, n_parts = decoder.offset.shape
    return {
        "link": decoder.link,
        "height": height,
        "width": width,
        "colours": PALETTE[1 : n_parts + 1].tolist(),
        "scales": scales.tolist(),
        "planes": b64encode(codes.tobytes()).decode(),
    }
