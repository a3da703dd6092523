"""The graph and linking commands: `kg` and its files, joined to corpora and output folders."""
