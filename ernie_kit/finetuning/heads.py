"""A task's own weights: adding them to a network, and saving and loading them with it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from torch import Tensor

from ernie_kit.finetuning.tasks.task import Task
from ernie_kit.model import configs
from ernie_kit.model.network import PARTS, Network, TaskHead
from ernie_kit.model.pretrained import Base, save_tokenizer, write_model
from ernie_kit.model.word_attention import WordAttention
from ernie_kit.text.vocabulary import load_pretrained
from kg.errors import InputError

_PROBLEMS = {"single": "single_label_classification", "multi": "multi_label_classification"}


def add_heads(network: Network, task: Task) -> Network:
    """The network with new random heads for the task, and with a second segment if it had only one."""
    network = network.grown(network.shape.with_segments(2), network.entities, seed=0)
    if head := _task_head(task):
        network = network.with_task_head(head)
    _add_word_attention(network, task)
    return network


def load_tuned(base: Base, task: Task) -> tuple[Network, list[str]]:
    """A fine-tuned model's network with its trained heads, and the names of the `PARTS` that it lacks."""
    head = _task_head(task)
    network, missing_parts = base.load_with_task_head(head) if head else base.load()
    _add_word_attention(network, task)
    tensors = _task_tensors(network, task)
    stored = base.read_tensors() if tensors else {}
    for name, tensor in tensors.items():
        if name not in stored or stored[name].shape != tensor.shape:
            raise base.missing_task_tensor(name)
        tensor.copy_(stored[name])
    return network, missing_parts


def save_tuned(network: Network, task: Task, base: Base, folder: Path) -> None:
    """Save a fine-tuned model. A plain encoder is saved as the `transformers` class for its task."""
    head_class, linear_name = task.architecture
    config = configs.write_shape(network.shape, head_class, stock=not task.config.segmenters)
    config |= {"task": task.config.model_dump()}
    if linear_name:
        config["id2label"] = dict(enumerate(task.outputs))
        config["label2id"] = {label: index for index, label in enumerate(task.outputs)}
    if "pooler" in task.parts:
        config["problem_type"] = _PROBLEMS.get(task.config.kind, task.config.kind)
    unused = set(PARTS) - network.parts_in_use(task.parts, has_task_head=bool(linear_name))
    if linear_name:  # ModernBERT's task heads use the first half of the MLM head, and not its decoder.
        unused |= {"token_head.bias", "token_head.decoder"}
    write_model(network, folder, config, unused, dict(_task_tensors(network, task)))
    tokenizer = load_pretrained(base.name)
    tokenizer.model_max_length = task.config.max_length
    save_tokenizer(
        getattr(tokenizer, "characters", tokenizer) if task.characters else tokenizer, network.shape, folder
    )
    if base.linker_folder:
        shutil.copytree(base.linker_folder, folder / "linker")
    if Base(base.name).featurizer_fingerprints != base.featurizer_fingerprints:
        raise InputError(
            f"The tokenizer or linker of '{base.name}' changed during the run. Restore it, and run again."
        )


def _task_head(task: Task) -> TaskHead | None:
    """A task that uses the MLM head has no head of its own."""
    head_class, linear_name = task.architecture
    return TaskHead(head_class, len(task.outputs)) if linear_name else None


def _add_word_attention(network: Network, task: Task) -> None:
    if task.config.segmenters:
        network.word_attention = WordAttention(network.shape, len(task.config.segmenters))


def _task_tensors(network: Network, task: Task) -> Mapping[str, Tensor]:
    """The weights of the task's linear layer and word-aligned attention, under their names in the file."""
    head_class, linear_name = task.architecture
    if head_class == "ForQuestionAnswering":
        linear_name = network.shape.family.answer_layer
    tensors: dict[str, Tensor] = {}
    if linear_name:
        tensors |= network.task_head_tensors(linear_name)
    if network.word_attention:
        tensors |= network.word_attention.state_dict(prefix="word_attention.")
    return tensors
