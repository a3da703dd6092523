"""Lets `AutoTokenizer` find the word-level tokenizer by its name."""

from transformers.models.auto.tokenization_auto import AutoTokenizer

from ernie_kit.inference.auto.config import ErnieKitConfig
from ernie_kit.text.word_tokenizer import ErnieKitWordTokenizer

AutoTokenizer.register(ErnieKitConfig, ErnieKitWordTokenizer)
