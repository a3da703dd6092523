"""HTML pages, model cards and tables."""
