"""The one encoder behind `transformers`' padded interface."""

import shutil
from pathlib import Path
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, PreTrainedConfig, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutputWithPooling, MaskedLMOutput

from ernie_kit.config import PathLike
from ernie_kit.hub import download, expand_home
from ernie_kit.model.feed import Feed
from ernie_kit.model.pretrained import Base, save_pretrained
from kg.errors import InputError


class ErnieKitModel(PreTrainedModel):
    """Takes BERT's inputs and `entity_ids`. `ernie_kit.load(folder).inputs(texts)` gives all of them."""

    def __init__(self, config: PreTrainedConfig, base: Base) -> None:
        super().__init__(config)
        if base.config.get("task", {}).get("segmenters"):
            raise InputError(
                f"'{base.name}' has word-aligned attention, which needs raw text. Use ernie_kit.load."
            )
        self._base = base
        self.network, self._untrained = base.load()

    @classmethod
    def from_pretrained(  # type: ignore[override]
        cls, name: PathLike, config: PreTrainedConfig | None = None, **options: Any
    ) -> Self:
        """It takes the hub's options, `dtype`, and a `device_map` that names a single device."""
        folder = download(expand_home(str(name)), options)
        model = cls(config or AutoConfig.from_pretrained(folder), Base(str(folder)))
        torch.nn.Module.train(model, False)
        if (dtype := options.get("dtype") or "auto") != "auto":
            model.network.to(getattr(torch, dtype) if isinstance(dtype, str) else dtype)
        if (device := options.get("device_map") or "auto") != "auto":
            model.network.to(device[""] if isinstance(device, dict) else device)
        return model

    def save_pretrained(self, folder: PathLike, **options: Any) -> None:  # type: ignore[override]
        folder = Path(folder).expanduser()
        save_pretrained(self.network, folder, self._untrained, self._base.heads)
        if (linker := self._base.linker_folder) and not Path(folder, "linker").exists():
            shutil.copytree(linker, Path(folder, "linker"))

    def get_input_embeddings(self) -> torch.nn.Module:
        return self.network.token_embeddings

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        entity_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool = True,
    ) -> Any:
        filled = (
            torch.ones_like(input_ids, dtype=torch.bool) if attention_mask is None else attention_mask.bool()
        )
        segments = torch.zeros_like(input_ids) if token_type_ids is None else token_type_ids
        entities = None if entity_ids is None else entity_ids[filled].cpu().numpy()
        lengths = filled.sum(1).cpu()
        feed = Feed(
            input_ids[filled].cpu().numpy(), segments[filled].cpu().numpy(), lengths.numpy(), entities
        )
        wants_layers = (
            self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        )
        layer_inputs: list[Tensor] = []
        tokens = self.network.encoder(feed, layer_inputs=layer_inputs if wants_layers else None).tokens
        states = [
            flat.new_zeros(*filled.shape, flat.shape[1]).index_put((filled,), flat)
            for flat in (*layer_inputs, tokens)
        ]
        row_starts = lengths.cumsum(0) - lengths
        pooled = None if "pooler" in self._untrained else self.network.pool(tokens[row_starts])
        output = BaseModelOutputWithPooling(
            last_hidden_state=states[-1],
            pooler_output=pooled,
            hidden_states=tuple(states) if wants_layers else None,
        )
        return output if return_dict else output.to_tuple()


class ErnieKitForMaskedLM(ErnieKitModel):
    def forward(  # type: ignore[override]
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        entity_ids: Tensor | None = None,
        labels: Tensor | None = None,
        output_hidden_states: bool | None = None,
        return_dict: bool = True,
    ) -> Any:
        encoded = super().forward(input_ids, attention_mask, token_type_ids, entity_ids, output_hidden_states)
        logits = self.network.predict_tokens(encoded.last_hidden_state)[..., : self.network.shape.vocab_size]
        loss = None if labels is None else functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        output = MaskedLMOutput(loss=loss, logits=logits, hidden_states=encoded.hidden_states)
        return output if return_dict else output.to_tuple()


def register_models(config_class: type[PreTrainedConfig]) -> None:
    ErnieKitModel.config_class = config_class
    AutoModel.register(config_class, ErnieKitModel, exist_ok=True)
    AutoModelForMaskedLM.register(config_class, ErnieKitForMaskedLM, exist_ok=True)
