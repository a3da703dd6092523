"""Knowledge-enhanced pretraining of BERT encoders, in Chinese and English."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kg.errors import InputError

if TYPE_CHECKING:
    from ernie_kit.collator import MaskingCollator as MaskingCollator
    from ernie_kit.corpus.preparation import prepare as prepare
    from ernie_kit.corpus.preview import mask as mask
    from ernie_kit.corpus.preview import tokenize as tokenize
    from ernie_kit.text.tokenizer import Tokenizer as Tokenizer
    from ernie_kit.training.demo import demo as demo
    from ernie_kit.training.pretraining import plan_pretraining as plan_pretraining
    from ernie_kit.training.pretraining import pretrain as pretrain

# Imported on first use, so that `ernie-kit --help` and the preparation workers do not wait for torch.
_MODULES = {
    "MaskingCollator": "collator",
    "Tokenizer": "text.tokenizer",
    "demo": "training.demo",
    "mask": "corpus.preview",
    "plan_pretraining": "training.pretraining",
    "prepare": "corpus.preparation",
    "pretrain": "training.pretraining",
    "tokenize": "corpus.preview",
}

__all__ = [
    "InputError",
    "MaskingCollator",
    "Tokenizer",
    "demo",
    "mask",
    "plan_pretraining",
    "prepare",
    "pretrain",
    "tokenize",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ernie_kit' has no attribute '{name}'")
    return getattr(import_module(f"ernie_kit.{_MODULES[name]}"), name)
