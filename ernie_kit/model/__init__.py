"""The one encoder, on a flat stream of tokens, and its files."""
