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
        """Only two of the options are used: `dtype`, and a `device_map` that names a single device."""
        model = cls(config or AutoConfig.from_pretrained(name), Base(str(name)))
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
        return self.network.encoder.embeddings.tokens

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        entity_ids: Tensor | None = None,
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
        tokens = self.network.encoder(feed).tokens
        states = tokens.new_zeros(*filled.shape, tokens.shape[1]).index_put((filled,), tokens)
        row_starts = lengths.cumsum(0) - lengths
        pooled = None if "pooler" in self._untrained else self.network.pool(tokens[row_starts])
        output = BaseModelOutputWithPooling(last_hidden_state=states, pooler_output=pooled)
        return output if return_dict else output.to_tuple()


class ErnieKitForMaskedLM(ErnieKitModel):
    def forward(  # type: ignore[override]
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        entity_ids: Tensor | None = None,
        labels: Tensor | None = None,
        return_dict: bool = True,
    ) -> Any:
        states = super().forward(input_ids, attention_mask, token_type_ids, entity_ids).last_hidden_state
        logits = self.network.predict_tokens(states)[..., : self.network.shape.vocab_size]
        loss = None if labels is None else functional.cross_entropy(logits.flatten(0, 1), labels.flatten())
        output = MaskedLMOutput(loss=loss, logits=logits)
        return output if return_dict else output.to_tuple()


def register_models(config_class: type[PreTrainedConfig]) -> None:
    ErnieKitModel.config_class = config_class
    AutoModel.register(config_class, ErnieKitModel, exist_ok=True)
    AutoModelForMaskedLM.register(config_class, ErnieKitForMaskedLM, exist_ok=True)
