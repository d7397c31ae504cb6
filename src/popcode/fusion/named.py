"""The models by name, for commands and comparisons."""

from ..core.checks import check_option
from .causal import STRATEGIES, CausalInference
from .forced import ForcedFusion
from .model import FusionModel
from .ridge import RidgePrior
from .segregation import Segregation

_LINEAR: dict[str, type[FusionModel]] = {
    "forced": ForcedFusion,
    "segregation": Segregation,
    "ridge": RidgePrior,
}
MODEL_NAMES = (*_LINEAR, *STRATEGIES)
BUILT_IN = (*_LINEAR.values(), CausalInference)


def named_model(name: str) -> FusionModel:
    """A model with its default parameters. Causal inference goes by its strategy's name."""
    check_option("model", name, MODEL_NAMES)
    return _LINEAR[name]() if name in _LINEAR else CausalInference(strategy=name)


def check_model(model: object) -> FusionModel:
    """``model``, if it is a fusion model."""
    if not isinstance(model, FusionModel):
        raise ValueError(
            "model must be ForcedFusion(), Segregation(), RidgePrior(), CausalInference() or a subclass, "
            f"but got {model!r}."
        )
    return model


def model_name(model: object) -> str:
    """The reverse of `named_model`. A subclass goes by its own name."""
    if type(model) is CausalInference:
        return check_option("strategy", model.strategy, STRATEGIES)
    names = {kind: name for name, kind in _LINEAR.items()}
    return names.get(type(check_model(model)), type(model).__name__)
