"""Knowledge-enhanced pretraining of BERT encoders, in Chinese and English."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ernie_kit.inference.auto import register_when_imported
from kg.errors import InputError as InputError

if TYPE_CHECKING:
    from ernie_kit.corpus.preparation import prepare as prepare
    from ernie_kit.corpus.preview import mask as mask
    from ernie_kit.corpus.preview import tokenize as tokenize
    from ernie_kit.graphs.commands import graph_neighbors as graph_neighbors
    from ernie_kit.graphs.commands import graph_stats as graph_stats
    from ernie_kit.graphs.commands import import_graph as import_graph
    from ernie_kit.graphs.commands import load_graph as load_graph
    from ernie_kit.graphs.commands import prune_graph as prune_graph
    from ernie_kit.graphs.embedding import train_graph as train_graph
    from ernie_kit.inference.attention_picture import draw_attention as draw_attention
    from ernie_kit.inference.export import export as export
    from ernie_kit.inference.model import load as load
    from ernie_kit.inference.prediction import evaluate as evaluate
    from ernie_kit.inference.prediction import predict as predict
    from ernie_kit.linkers import load_linker as load_linker
    from ernie_kit.linking.commands import build_linker as build_linker
    from ernie_kit.linking.commands import link as link
    from ernie_kit.linking.commands import score_links as score_links
    from ernie_kit.linking.normalizing import build_normalizer as build_normalizer
    from ernie_kit.linking.normalizing import normalize as normalize
    from ernie_kit.linking.normalizing import score_terms as score_terms
    from ernie_kit.model.targets import Targets as Targets
    from ernie_kit.objectives.contract import Objective as Objective
    from ernie_kit.pretraining.collator import MaskingCollator as MaskingCollator
    from ernie_kit.pretraining.demo import demo as demo
    from ernie_kit.pretraining.dry_run import plan_pretraining as plan_pretraining
    from ernie_kit.pretraining.job import pretrain as pretrain
    from ernie_kit.pretraining.objective_check import check_objective as check_objective
    from ernie_kit.pretraining.tsinghua_release import import_model as import_model
    from ernie_kit.pretraining.word_vocabulary import add_words as add_words
    from ernie_kit.study.comparison import compare as compare
    from ernie_kit.study.probing import probe as probe
    from ernie_kit.study.reporting import report as report
    from ernie_kit.text.tokenizer import Tokenizer as Tokenizer
    from ernie_kit.tuning import finetune as finetune

# Imported on first use, so that `ernie-kit --help` and the preparation workers do not wait for torch.
_MODULES = {
    "MaskingCollator": "pretraining.collator",
    "Objective": "objectives.contract",
    "Targets": "model.targets",
    "check_objective": "pretraining.objective_check",
    "add_words": "pretraining.word_vocabulary",
    "finetune": "tuning",
    "build_normalizer": "linking.normalizing",
    "normalize": "linking.normalizing",
    "score_terms": "linking.normalizing",
    "evaluate": "inference.prediction",
    "predict": "inference.prediction",
    "export": "inference.export",
    "draw_attention": "inference.attention_picture",
    "compare": "study.comparison",
    "probe": "study.probing",
    "report": "study.reporting",
    "load": "inference.model",
    "import_model": "pretraining.tsinghua_release",
    "Tokenizer": "text.tokenizer",
    "build_linker": "linking.commands",
    "link": "linking.commands",
    "score_links": "linking.commands",
    "load_linker": "linkers",
    "train_graph": "graphs.embedding",
    "load_graph": "graphs.commands",
    "import_graph": "graphs.commands",
    "graph_stats": "graphs.commands",
    "prune_graph": "graphs.commands",
    "graph_neighbors": "graphs.commands",
    "demo": "pretraining.demo",
    "mask": "corpus.preview",
    "plan_pretraining": "pretraining.dry_run",
    "prepare": "corpus.preparation",
    "pretrain": "pretraining.job",
    "tokenize": "corpus.preview",
}

register_when_imported()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ernie_kit' has no attribute '{name}'")
    return getattr(import_module(f"ernie_kit.{_MODULES[name]}"), name)
