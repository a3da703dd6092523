"""The `kg` commands, which join the `kg` package to corpora and output folders."""
