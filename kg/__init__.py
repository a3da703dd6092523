"""Knowledge graphs: their files, their vectors, and finding their entities in text.

This package does not depend on any language model.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from kg.embedding.vectors import Vectors as Vectors
    from kg.formats import read_graph as read_graph
    from kg.graph import Graph as Graph

# Imported on first use, so that `ernie-kit --help` does not wait for NumPy.
_MODULES = {"Graph": "graph", "Vectors": "embedding.vectors", "read_graph": "formats"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'kg' has no attribute '{name}'")
    return getattr(import_module(f"kg.{_MODULES[name]}"), name)
