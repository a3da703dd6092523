"""The `link` command."""
