"""Get ``groups`` and ``duration`` to whichever part of an estimator takes them, with no set-up."""

from typing import Any

from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from ..core.signatures import accepted as accepted
from ..core.spaces import ESTIMATES


def parts(estimator: Any) -> list[Any]:
    """An estimator and all those within it."""
    inner = estimator.get_params(deep=True).values()
    return [
        estimator,
        *(part for part in inner if hasattr(part, "get_params") and not isinstance(part, type)),
    ]


def is_sequential(estimator: Any) -> bool:
    """Whether the estimator reads its rows as consecutive time bins, in runs."""
    return any(accepted(part, "predict", ["groups"]) for part in parts(estimator))


def has_duration(estimator: Any) -> bool:
    """Whether the user set the ``duration`` of any part."""
    settings = (part.get_params(deep=False).get("duration") for part in parts(estimator))
    return any(each is not None and each != 1 for each in settings)


def set_duration(estimator: Any, duration: float) -> bool:
    """Set the ``duration`` parameter of every part that has one, and say whether any has."""
    takers = [part for part in parts(estimator) if "duration" in part.get_params(deep=False)]
    for part in takers:
        part.set_params(duration=duration)
    return bool(takers)


def fit_clone(estimator: Any, X: Any, y: Any, metadata: dict[str, Any]) -> Any:
    """Fit a copy of the estimator. Metadata that no part of it takes is left out."""
    model = clone(estimator)
    direct = accepted(model, "fit", metadata)
    if direct or not metadata or not (routed := _request(model, list(metadata))):
        model.fit(X, y, **{name: metadata[name] for name in direct})
        return model
    with config_context(enable_metadata_routing=True):
        model.fit(X, y, **{name: metadata[name] for name in routed})
    return model


def unwrap(model: Any) -> tuple[list[Pipeline], Any]:
    """The transformers that a fitted pipeline or search applies, and the decoder at its end."""
    transformers = []
    while isinstance(model, Pipeline) or hasattr(model, "best_estimator_"):
        if isinstance(model, Pipeline):
            transformers += [model[:-1]] if len(model) > 1 else []
            model = model[-1]
        else:
            model = model.best_estimator_
    return transformers, model


def innermost(model: Any) -> Any:
    """The decoder of single bins within a fitted pipeline, search or sequence decoder."""
    final = unwrap(model)[1]
    return getattr(final, "decoder_", final)


def estimate_of(estimator: Any) -> str:
    """The summary of a posterior that the estimator predicts: "mean", "median" or "mode"."""
    settings = (getattr(part, "estimate", None) for part in parts(estimator))
    return next((each for each in settings if isinstance(each, str) and each in ESTIMATES), "mean")


def call(decoder: Any, method: str, X: Any, metadata: dict[str, Any], **options: Any) -> Any:
    """Call a method of a fitted decoder with the metadata that it takes."""
    names = accepted(decoder, method, metadata)
    for name in set(metadata).difference(names):
        if any(accepted(part, "predict", [name]) for part in parts(decoder)[1:]):
            raise ValueError(
                f"{type(decoder).__name__}.{method} can't pass {name} on to the decoder within it. "
                "Evaluate that decoder alone, in a Pipeline or in a search."
            )
    return getattr(decoder, method)(X, **{name: metadata[name] for name in names}, **options)


def _request(model: Any, names: list[str]) -> set[str]:
    """Have each part request what its signatures name. Return what the model's fit then consumes."""
    with config_context(enable_metadata_routing=True):
        for part in parts(model):
            for method in ("fit", "score"):
                if wanted := accepted(part, method, names):
                    getattr(part, f"set_{method}_request")(**dict.fromkeys(wanted, True))
        try:
            return get_routing_for_object(model).consumes("fit", names)
        except NotImplementedError:  # AdaBoost routes nothing
            return set()
