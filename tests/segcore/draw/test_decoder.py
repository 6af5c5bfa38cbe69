import numpy as np
import pytest

from segcore.draw import decoder
from segcore.draw.decoder import probe_decoder


@pytest.mark.parametrize(
    ("n_parts", "n_latent", "link"), [(1, 1, "softmax"), (5, 12, "softmax"), (1, 1, "clip"), (1, 20, "clip")]
)
def test_the_decoder_reproduces_the_model(make_model, n_parts, n_latent, link):
    model = make_model(n_parts, n_latent, link)
    v = np.random.default_rng(1).normal(0, 2, (5, n_latent))
    probed = probe_decoder(model)
    assert probed.link == link
    np.testing.assert_allclose(probed(v), model.inverse_transform(v)[:, 3:-3, 3:-3, 1:], atol=1e-3)


def test_a_large_decoder_is_thinned(make_model, monkeypatch):
    monkeypatch.setattr(decoder, "MAX_NUMBERS", 1000)
    model, v = make_model(), np.ones((1, 2))
    np.testing.assert_allclose(
        probe_decoder(model)(v), model.inverse_transform(v)[:, 3:-3:2, 3:-3:2, 1:], atol=1e-3
    )
