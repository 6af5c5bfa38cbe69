import json
import re
import subprocess
import sys
from base64 import b64decode
from io import BytesIO

import numpy as np
import pytest
from PIL import Image

from segcore.draw import report
from segcore.draw.cards import colour_sums, main_colours, make_card
from segcore.draw.paint import paint_parts
from segcore.draw.report import Report

MARKUP = '</script><!--<b id="bold">{{ 7 * 7 }}&amp; 馬'
NEXT_FRAME = "new Promise(requestAnimationFrame)"
SHAPE_PIXELS = "Array.from($('shape').getContext('2d').getImageData(0, 0, 18, 18).data)"


@pytest.fixture
def write(tmp_path, make_model):
    def write_report(segmentations, model=None, info=None):
        page = Report(model or make_model(), len(segmentations))
        for segmentation in segmentations:
            page.add(segmentation)
        page.write(tmp_path / "report.html", info)
        return tmp_path / "report.html"

    return write_report


def cards_of(path):
    return json.loads(re.search('id="data">(.*?)</script>', path.read_text("utf-8"))[1])["cards"]


def test_a_card_fits_its_budget_even_for_noise(make_segmentation):
    rng = np.random.default_rng(0)
    noisy = make_segmentation(
        0,
        name="馬" * 4000,
        preview=rng.integers(0, 256, (200, 300, 3), np.uint8),
        labels=rng.integers(0, 4, (200, 300), np.uint8),
        preview_proba=rng.dirichlet([0.3] * 4, (200, 300)),
    )
    for budget in 2_800, 30_000:
        assert budget / 2 < len(json.dumps(make_card(noisy, 0, budget))) <= budget + 50


def test_uncertainty_rises_as_the_best_label_falls(make_segmentation):
    best = np.array([[1, 0.85, 0.75, 0.65, 0.5]])
    proba = np.stack([1 - best, best], axis=-1)
    card = make_card(
        make_segmentation(0, preview=np.zeros((1, 5, 3), np.uint8), preview_proba=proba), 0, 9000
    )
    assert np.asarray(Image.open(BytesIO(b64decode(card["doubt"].split(",")[1])))).tolist() == [
        [0, 1, 2, 3, 4]
    ]


def test_each_part_gets_its_own_colours(make_segmentation):
    preview = np.array([[(255, 0, 0), (255, 0, 0), (255, 0, 0), (0, 0, 9), (7, 7, 7)]], np.uint8)
    sums = colour_sums(make_segmentation(0, preview=preview, labels=np.array([[1, 1, 1, 1, 0]])), 3)
    assert main_colours(sums[1]) == [("#ff0000", pytest.approx(0.75)), ("#000009", pytest.approx(0.25))]
    assert main_colours(sums[2]) == []


def test_a_long_run_keeps_a_sample_and_the_least_certain(write, make_segmentation, monkeypatch):
    monkeypatch.setattr(report, "MAX_CARDS", 10)
    monkeypatch.setattr(report, "N_DOUBTFUL", 3)
    segmentations = [make_segmentation(index) for index in range(200)]
    least = np.argsort([segmentation.confidence for segmentation in segmentations])[:3].tolist()
    kept = [card["index"] for card in cards_of(write(segmentations))]
    assert kept[:3] == least
    assert set(kept) == {*least, *range(0, 200, 20)}


def test_a_restored_report_is_the_same_page(write, make_model, make_segmentation, tmp_path):
    segmentations = [make_segmentation(index) for index in range(4)]
    first, second = Report(make_model(), 4), Report(make_model(), 4)
    first.add(segmentations[0])
    second.restore(json.loads(json.dumps(first.state())))
    for segmentation in segmentations[1:]:
        second.add(segmentation)
    second.write(tmp_path / "resumed.html")
    assert (tmp_path / "resumed.html").read_bytes() == write(segmentations).read_bytes()


def test_odd_photos_and_numbers_give_a_sound_page(write, make_segmentation):
    dot = {
        "preview": np.zeros((1, 1, 3), np.uint8),
        "preview_proba": np.ones((1, 1, 4)),
        "labels": np.zeros((1, 1)),
    }
    odd = make_segmentation(0, name="caf\udce9", diagnostics={"a": np.nan, "b": 1e30, "c": 0.0}, **dot)
    path = write([odd], info={"history": [None, 1.0, 1.0], "skipped": {"caf\udce9.jpg": "damaged"}})
    assert [card["name"] for card in cards_of(path)] == ["caf\udce9"]
    assert not re.search(r"[ >MLv]nan\b", path.read_text("utf-8"))


def test_the_report_does_not_import_matplotlib():
    code = "import sys, segcore.draw.report, segcore.draw.comparison; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_parts", "n_latent", "link"), [(3, 2, "softmax"), (7, 40, "softmax"), (1, 1, "clip")]
)
def test_a_slider_draws_what_the_model_draws(write, visit, make_model, n_parts, n_latent, link):
    model = make_model(n_parts, n_latent, link)
    page = visit(write([], model))
    page.locator("#sliders input").last.fill("-1.5")
    proba = model.inverse_transform(-1.5 * np.eye(n_latent)[-1:])[0, 3:-3, 3:-3]
    for part in None, n_parts:
        page.select_option("#part", str(part or 0))
        page.evaluate(NEXT_FRAME)
        drawn, expected = np.reshape(page.evaluate(SHAPE_PIXELS), (18, 18, 4)), paint_parts(proba, part)
        np.testing.assert_allclose(drawn[..., 3], expected[..., 3], atol=1)
        np.testing.assert_allclose(drawn[expected[..., 3] > 128], expected[expected[..., 3] > 128], atol=2)


@pytest.mark.slow
def test_dragging_finds_the_nearest_photos(write, visit, make_segmentation):
    page = visit(
        write([make_segmentation(i, v=np.array(v)) for i, v in enumerate([(2, 2), (2, -2), (0, 0)])])
    )
    box = page.locator("#plane").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    for height, name in (0.15, "car00000"), (0.85, "car00001"):
        page.mouse.move(box["x"] + 0.85 * box["width"], box["y"] + height * box["height"])
        page.evaluate(NEXT_FRAME)
        assert page.locator("#nearest .caption").first.inner_text() == name
    assert [float(text) for text in page.locator("output").all_inner_texts()] == pytest.approx(
        [2.1, -2.1], abs=0.05
    )


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
def test_names_stay_text_and_the_page_fits(write, visit, make_segmentation, width):
    text = {MARKUP: MARKUP * 5}
    info = {"photo_folder": MARKUP, "mask_rule": MARKUP, "skipped": text, "parameters": text}
    page = visit(write([make_segmentation(0, name=MARKUP, diagnostics={MARKUP: 1.0})], info=info), width)
    assert MARKUP in page.inner_text("#skipped")
    page.click("#gallery .card")
    assert page.inner_text("#detail-name") == MARKUP
    assert page.locator("#bold").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.slow
def test_five_thousand_photos_make_a_small_page_with_few_pictures(
    write, visit, make_model, make_segmentation
):
    segmentations = [make_segmentation(index, 32) for index in range(5_000)]
    path = write(segmentations, make_model(6, 32, side=75))
    assert path.stat().st_size < 20e6
    page = visit(path)
    assert page.inner_text("#position") == "1 to 30 of 5000"
    assert page.locator("img").count() < 150
    assert (
        page.locator("#gallery .card").first.get_attribute("title")
        == min(segmentations, key=lambda s: s.confidence).name
    )
    page.click("#next")
    assert page.inner_text("#position") == "31 to 60 of 5000"
    page.fill("#search", "CAR04999")
    page.click("[data-view=doubt]")
    assert page.locator("#gallery .doubt").is_visible()
