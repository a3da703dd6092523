"""A small Chinese and English corpus about cities and rivers, with its names. Model-written, for the demo."""

from pathlib import Path

CORPUS = Path(__file__).with_name("corpus.txt")
NAMES = Path(__file__).with_name("names.txt")
