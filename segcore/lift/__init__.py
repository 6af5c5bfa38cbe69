"""Lift a result from the canvas back to the photo."""
