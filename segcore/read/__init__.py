"""Read photos, masks, boxes, labels and data sets."""
