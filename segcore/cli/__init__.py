"""The commands that both models share."""
