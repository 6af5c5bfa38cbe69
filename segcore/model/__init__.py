"""What both models are built on: the estimator, its records, the graph cut and parallel work."""
