"""Knowledge-enhanced pretraining of BERT encoders, in Chinese and English."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ernie_kit.auto import register_when_imported
from kg.errors import InputError as InputError

if TYPE_CHECKING:
    from ernie_kit.collator import MaskingCollator as MaskingCollator
    from ernie_kit.corpus.linkers import load_linker as load_linker
    from ernie_kit.corpus.preparation import prepare as prepare
    from ernie_kit.corpus.preview import mask as mask
    from ernie_kit.corpus.preview import tokenize as tokenize
    from ernie_kit.downstream.export import export as export
    from ernie_kit.downstream.finetuning import finetune as finetune
    from ernie_kit.downstream.model import load as load
    from ernie_kit.downstream.picture import draw_attention as draw_attention
    from ernie_kit.downstream.prediction import evaluate as evaluate
    from ernie_kit.downstream.prediction import predict as predict
    from ernie_kit.knowledge.embedding import train_graph as train_graph
    from ernie_kit.knowledge.graphs import graph_neighbors as graph_neighbors
    from ernie_kit.knowledge.graphs import graph_stats as graph_stats
    from ernie_kit.knowledge.graphs import import_graph as import_graph
    from ernie_kit.knowledge.graphs import load_graph as load_graph
    from ernie_kit.knowledge.graphs import prune_graph as prune_graph
    from ernie_kit.knowledge.linking import build_linker as build_linker
    from ernie_kit.knowledge.linking import link as link
    from ernie_kit.knowledge.linking import score_links as score_links
    from ernie_kit.knowledge.release import import_model as import_model
    from ernie_kit.knowledge.words import add_words as add_words
    from ernie_kit.objectives.contract import Objective as Objective
    from ernie_kit.objectives.contract import Targets as Targets
    from ernie_kit.study.comparison import compare as compare
    from ernie_kit.study.probing import probe as probe
    from ernie_kit.study.reporting import report as report
    from ernie_kit.text.tokenizer import Tokenizer as Tokenizer
    from ernie_kit.training.demo import demo as demo
    from ernie_kit.training.objective_check import check_objective as check_objective
    from ernie_kit.training.pretraining import plan_pretraining as plan_pretraining
    from ernie_kit.training.pretraining import pretrain as pretrain

# Imported on first use, so that `ernie-kit --help` and the preparation workers do not wait for torch.
_MODULES = {
    "MaskingCollator": "collator",
    "Objective": "objectives.contract",
    "Targets": "objectives.contract",
    "check_objective": "training.objective_check",
    "add_words": "knowledge.words",
    "finetune": "downstream.finetuning",
    "evaluate": "downstream.prediction",
    "predict": "downstream.prediction",
    "export": "downstream.export",
    "draw_attention": "downstream.picture",
    "compare": "study.comparison",
    "probe": "study.probing",
    "report": "study.reporting",
    "load": "downstream.model",
    "import_model": "knowledge.release",
    "Tokenizer": "text.tokenizer",
    "build_linker": "knowledge.linking",
    "link": "knowledge.linking",
    "score_links": "knowledge.linking",
    "load_linker": "corpus.linkers",
    "train_graph": "knowledge.embedding",
    "load_graph": "knowledge.graphs",
    "import_graph": "knowledge.graphs",
    "graph_stats": "knowledge.graphs",
    "prune_graph": "knowledge.graphs",
    "graph_neighbors": "knowledge.graphs",
    "demo": "training.demo",
    "mask": "corpus.preview",
    "plan_pretraining": "training.pretraining",
    "prepare": "corpus.preparation",
    "pretrain": "training.pretraining",
    "tokenize": "corpus.preview",
}

register_when_imported()


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'ernie_kit' has no attribute '{name}'")
    return getattr(import_module(f"ernie_kit.{_MODULES[name]}"), name)
