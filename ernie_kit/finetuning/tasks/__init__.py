"""The downstream tasks: for each, its files, its rows, its head and its metrics."""
