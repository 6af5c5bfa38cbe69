"""The largest inputs that are accepted. Each is checked before any memory is set aside for it."""

MAX_PIXELS = 150_000_000
"""Pixels in one photo or mask."""

MAX_PARTS = 64
"""Parts in a model, not counting the background."""

MAX_LATENT = 256
"""The width of v."""

MAX_MODEL_BYTES = 2**31
"""The arrays of a model file or a checkpoint, once unpacked."""
