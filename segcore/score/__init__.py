"""Score, compare and classify results."""
