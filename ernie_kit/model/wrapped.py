"""An encoder of a family that is not native: the modules of `transformers`, behind our interface."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ernie_kit.hub import split_reference
from ernie_kit.model.attention import Grid, padding_groups
from ernie_kit.model.encoder import States
from ernie_kit.model.entity_table import Entities
from ernie_kit.model.families import other
from ernie_kit.model.feed import Feed, to_device
from ernie_kit.model.network import TASK_HEAD, Network, TaskHead, initialize_linear
from ernie_kit.model.shape import Shape
from kg.errors import InputError
from masking.spans import Ints

MOST_PADDING = 0.1
"""The share of a padded group's cells that may be empty. Here padding costs work in every layer."""

_FLAG_MASK_TYPES = ("deberta", "deberta-v2")
"""Their layers take a mask of flags, and their embeddings fail on a mask for each token. The other families
take a mask that is added to the attention scores."""


class WrappedEncoder(nn.Module):
    """Pads the flat stream in groups of rows of similar length, and runs the stock encoder on each group."""

    entity_table = None

    def __init__(self, model: Any, shape: Shape) -> None:
        super().__init__()
        self.model = model
        self.shape = shape

    def forward(self, feed: Feed, wanted: Tensor | None = None) -> States:
        device = self.model.device
        groups = padding_groups(feed.lengths.tolist(), MOST_PADDING)
        sizes = [sum(group) for group in groups]
        ids = to_device(feed.ids, device).split(sizes)
        segments = to_device(feed.segments, device).split(sizes)
        states = torch.cat(
            [self._encode(*group, feed.causal) for group in zip(groups, ids, segments, strict=True)]
        )
        return States(states if wanted is None else states.index_select(0, wanted), None)

    def set_dropout(self, rate: float) -> None:
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = rate

    def set_recomputing(self, recomputes: bool) -> None:
        if recomputes and self.model.supports_gradient_checkpointing:
            self.model.gradient_checkpointing_enable({"use_reentrant": False})

    def encode_padded(
        self, ids: Tensor, filled: Tensor, segments: Tensor | None, causal: bool = False
    ) -> Tensor:
        """The last states of padded rows. Each argument is [rows, longest], and `filled` flags the tokens."""
        inputs = {"input_ids": ids.where(filled, self.shape.pad_token_id or 0)}
        if segments is not None and self.shape.has_segments:
            inputs["token_type_ids"] = segments.clamp(max=self.shape.type_vocab_size - 1)
        if causal:
            assert segments is not None
            ranks = segments.cumsum(1)
            output = self._run_masked(inputs, filled[:, None] & (ranks[:, None] <= ranks[..., None]))
        else:
            output = self.model(**inputs, attention_mask=filled.long(), return_dict=True)
        states: Tensor = output.last_hidden_state
        return states

    def _encode(self, lengths: list[int], ids: Tensor, segments: Tensor, causal: bool) -> Tensor:
        grid = Grid.of(lengths, ids.device)
        return grid.unpad(self.encode_padded(grid.pad(ids), grid.filled, grid.pad(segments), causal))

    def _run_masked(self, inputs: Mapping[str, Tensor], visible: Tensor) -> Any:
        """Run the stock encoder so that token i of a row sees token j only if `visible[row, i, j]`."""
        if self.shape.model_type in _FLAG_MASK_TYPES:
            return self.model.encoder(self.model.embeddings(**inputs), visible, return_dict=True)
        # Half precision must hold this number too.
        scores = torch.where(visible, 0.0, torch.finfo(torch.float16).min).to(self.model.dtype)
        return self.model(**inputs, attention_mask=scores[:, None], return_dict=True)


class WrappedNetwork(Network):
    """A stock model with one stock head: its masked language model's, or that of a fine-tuning task."""

    encoder: WrappedEncoder  # type: ignore[assignment]

    def __init__(self, shape: Shape, source: str, task_head: TaskHead | None = None) -> None:
        """`source` is the model to load."""
        nn.Module.__init__(self)
        self.shape = shape
        self._source = source
        stock, missing = _load(shape, source, task_head)
        self._stock = (stock,)  # A tuple hides it from `nn.Module`, which gets its parts below.
        self.encoder = WrappedEncoder(stock.base_model, shape)
        self.heads = nn.ModuleDict()
        head = nn.ModuleList(child for child in stock.children() if child is not stock.base_model)
        if task_head:
            self.add_head(TASK_HEAD, head, {})
        else:
            self.token_head = head  # type: ignore[assignment]
        self.entity_head = None
        self.word_attention = None
        self.missing_weights = missing
        """The weights of the head that the source lacks. They are random."""

    @property
    def token_embeddings(self) -> nn.Embedding:
        embeddings: nn.Embedding = self._stock[0].get_input_embeddings()
        return embeddings

    def grown(self, shape: Shape, entities: Entities | None, seed: int) -> Network:
        """No option changes the shape of a model that is not native."""
        return self

    def with_task_head(self, head: TaskHead) -> Network:
        """The task's stock class is loaded from the source, because it may use the source's pooler."""
        network = WrappedNetwork(self.shape, self._source, head)
        # A source that is fine-tuned already has an output layer for other labels.
        *_, output = (layer for layer in network.head(TASK_HEAD).modules() if isinstance(layer, nn.Linear))
        initialize_linear(output, self.shape)
        return network

    def task_head_tensors(self, linear_name: str) -> dict[str, Tensor]:
        """The stock model saves and loads its own head."""
        return {}

    def parts_in_use(self, parts: Collection[str], has_task_head: bool = False) -> set[str]:
        return set(parts) & {"token_head"}

    @torch.no_grad()
    def causal_obstacle(self) -> str | None:
        """Try the mask on one row. A module may refuse it, ignore it, or mix tokens outside attention."""
        ids = np.arange(10, 22)
        segments = np.repeat([0, 1], 6)

        def states(row: Ints, causal: bool = True) -> Tensor:
            return self.encoder.forward(
                Feed(row, segments[: len(row)], np.array([len(row)]), causal=causal)
            ).tokens

        was_training = self.training
        self.eval()
        try:
            with _quietly():
                whole = states(ids)
                other_end = states(np.append(ids[:-3], ids[-3:] + 10))
                source_alone = states(ids[:6], causal=False)
        except (RuntimeError, ValueError, IndexError, TypeError, AssertionError):
            return "does not accept an attention mask for each token"
        finally:
            self.train(was_training)
        if not torch.equal(whole[:-3], other_end[:-3]):
            return "lets a token see later tokens in spite of the attention mask"
        if not torch.allclose(whole[:6], source_alone, rtol=1e-2, atol=1e-3):
            return "reads the attention mask in another way"
        return None

    def pool(self, states: Tensor) -> Tensor:
        """The sentence-level objectives read the first token's state as it is."""
        return states

    def predict_tokens(self, states: Tensor) -> Tensor:
        return self._run_head(states)

    def task_logits(self, states: Tensor, reads_rows: bool) -> Tensor:
        return self._run_head(states)

    def state_dict(self, *args: Any, **options: Any) -> dict[str, Tensor]:  # type: ignore[override]
        """Each parameter once. A checkpoint cannot hold the two names of a tied weight."""
        return {name: parameter.detach() for name, parameter in self.named_parameters()}

    def load_state_dict(self, weights: Mapping[str, Tensor], *args: Any, **options: Any) -> Any:  # type: ignore[override]
        for name, parameter in self.state_dict().items():
            parameter.copy_(weights[name])

    def write_weights(self, folder: Path, extra: Mapping[str, Tensor]) -> str:
        """Save the stock model and the `extra` tensors. Returns the name of the stock class."""
        [stock] = self._stock
        with _quietly():
            stock.save_pretrained(folder, state_dict=stock.state_dict() | dict(extra))
        return type(stock).__name__

    def _run_head(self, states: Tensor) -> Tensor:
        """Each family names and builds its heads in its own way. So the whole stock model is called, with an
        encoder that hands back the given states, each as a row of one token.
        """
        from transformers.modeling_outputs import BaseModelOutputWithPooling

        [stock] = self._stock
        encoder = stock.base_model
        rows = states.reshape(-1, 1, states.shape[-1])
        given = BaseModelOutputWithPooling(last_hidden_state=rows, pooler_output=_pooled(encoder, rows))
        encoder.forward = lambda *args, **options: given
        try:
            output = stock(inputs_embeds=rows, return_dict=True)
        finally:
            del encoder.forward
        logits: Tensor = (
            output.logits if "logits" in output else torch.cat([output.start_logits, output.end_logits], 1)
        )
        return torch.unflatten(logits.flatten(1), 0, states.shape[:-1])


def _pooled(encoder: Any, rows: Tensor) -> Any:
    """The output of the encoder's own pooler, if it has one. ALBERT's pooler is a bare linear layer."""
    pooler = getattr(encoder, "pooler", None)
    if isinstance(pooler, nn.Linear):
        return encoder.pooler_activation(pooler(rows[:, 0]))
    return pooler(rows) if pooler else None


def _load(shape: Shape, source: str, task_head: TaskHead | None) -> tuple[Any, list[str]]:
    """The stock model, and the names of the weights of its head that the source lacks."""
    import transformers

    config = other.parse(shape.base_config)
    head_class = task_head.stock_class if task_head else "ForMaskedLM"
    if task_head:
        config.num_labels = task_head.outputs
    name, hub_options = split_reference(source)
    try:
        with _quietly():
            stock, report = getattr(transformers, f"AutoModel{head_class}").from_pretrained(
                name,
                config=config,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
                **hub_options,
            )
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot load '{source}' as a model {head_class}: {str(error).splitlines()[0]}"
        ) from error
    missing = [*report["missing_keys"], *(mismatch[0] for mismatch in report["mismatched_keys"])]
    for weight in missing:
        if weight.startswith(f"{stock.base_model_prefix}.") and ".pooler" not in weight:
            raise InputError(f"'{source}' has no tensor {weight} of the shape that its config needs.")
    return stock, missing


@contextmanager
def _quietly() -> Iterator[None]:
    """`transformers` lists the weights that it did not find or use. We report those that matter."""
    from transformers.utils import logging

    level = logging.get_verbosity()
    shows_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if shows_bars:
            logging.enable_progress_bar()
