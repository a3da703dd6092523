"""The config of a model with entity fusion or relative positions."""

from typing import Any

from transformers.configuration_utils import PreTrainedConfig
from transformers.models.auto.configuration_auto import AutoConfig


class ErnieKitConfig(PreTrainedConfig):
    model_type = "ernie-kit"

    @classmethod
    def from_dict(cls, config_dict: dict[str, Any], **kwargs: Any) -> Any:
        # torch is slow to import, so the models are registered only now. That is early enough, because
        # `AutoModel` reads the config before it looks for a model class.
        from ernie_kit.inference.auto.models import register_models

        register_models(cls)
        return super().from_dict(config_dict, **kwargs)


AutoConfig.register(ErnieKitConfig.model_type, ErnieKitConfig)
