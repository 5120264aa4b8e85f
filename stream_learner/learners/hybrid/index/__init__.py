"""The edges from features to labels: how they retrieve, and how they learn."""
