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


def named_model(name: str) -> FusionModel:
    """A model with its default parameters. Causal inference goes by its strategy's name."""
    check_option("model", name, MODEL_NAMES)
    return _LINEAR[name]() if name in _LINEAR else CausalInference(strategy=name)


def model_name(model: object) -> str:
    """The reverse of `named_model`."""
    if isinstance(model, CausalInference):
        return check_option("strategy", model.strategy, STRATEGIES)
    for name, kind in _LINEAR.items():
        if isinstance(model, kind):
            return name
    raise ValueError(
        f"model must be ForcedFusion(), Segregation(), RidgePrior() or CausalInference(), but got {model!r}."
    )
