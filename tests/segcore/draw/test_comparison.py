import numpy as np
import pytest
from PIL import Image

from segcore.draw.comparison import _error_layer, write_comparison
from segcore.read.cars import make_cars
from segcore.score.compare import compare

MARKUP = '"><b id="bold">{{ 7 * 7 }}&amp; 馬'


@pytest.fixture
def comparison():
    cars = make_cars(4)
    shifted = [np.roll(mask, 4 * index, axis=1) for index, mask in enumerate(cars.masks)]
    return compare({"exact": list(cars.masks), MARKUP: [*shifted[:3], None]}, list(cars.masks), cars.photos)


def test_errors_tell_extra_from_missed_and_ignore_unlabelled_pixels():
    layer = _error_layer(np.array([[0, 1, 0, 1, 1]]), np.array([[0, 0, 2, 2, 255]]))
    assert np.asarray(layer).tolist() == [[0, 1, 2, 3, 0]]


def test_one_method_without_photos_has_no_differences(tmp_path):
    masks = list(make_cars(2).masks)
    write_comparison(tmp_path / "page.html", compare({"only": masks}, masks))
    html = (tmp_path / "page.html").read_text("utf-8")
    assert html.count("IoU 100") == 2
    assert 'id="differences"' not in html and 'id="disputed"' not in html


def test_a_photo_that_is_damaged_later_does_not_cost_the_page(tmp_path):
    cars = make_cars(1)
    Image.fromarray(cars.photos[0].read()).save(tmp_path / "car.png")
    comparison = compare({"only": list(cars.masks)}, list(cars.masks), tmp_path)
    (tmp_path / "car.png").write_bytes(b"no longer a picture")
    write_comparison(tmp_path / "page.html", comparison)
    assert "IoU 100" in (tmp_path / "page.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize("width", [360, 1280])
def test_the_page_shows_the_worst_first_and_names_as_text(comparison, visit, tmp_path, width):
    write_comparison(tmp_path / "page.html", comparison, n_shown=3)
    page = visit(tmp_path / "page.html", width)
    assert page.locator("#worst h3").all_inner_texts() == comparison.names[:0:-1]
    assert f"{MARKUP} 1 missing" in page.inner_text("#scores")
    assert page.locator("#bold").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.locator(".mask").first.is_visible()
    page.uncheck("#errors")
    assert page.locator(".mask").first.is_visible()
