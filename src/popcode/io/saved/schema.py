"""The kinds of object that a file may hold, and where the schema of each is."""

import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

from .fields import Fields

# A module is imported only when one of its kinds is met, so that loading a decoder doesn't import observers.
_KINDS_BY_MODULE = {
    "parts": (
        "Line Circle ProductSpace Categories GaussianTuning VonMisesTuning CosineTuning SigmoidTuning "
        "MeasuredTuning "
        "PoissonNoise GaussianNoise NegativeBinomialNoise Population "
        "GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut PredefinedSplit ShuffleSplit "
        "StratifiedGroupKFold StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit"
    ),
    "mazes": "Track Arena DirectedTrack",
    "bayes": "DiscreteDecoder ContinuousDecoder",
    "clusterless": "ClusterlessDecoder MarkedSpikes",
    "sequence": "SequenceDecoder RandomWalk Transitions MomentumWalk TrackWalk Switching",
    "movement": "MovementDecoder KalmanDecoder LinearDecoder PopulationVectorDecoder",
    "adaptive": "AdaptiveDecoder",
    "fusion": (
        "ForcedFusion Segregation RidgePrior CausalInference FixedCriterion "
        "AudiovisualDecoder Estimate Percept"
    ),
    "observers": "Observer NeuralObserver",
    "data": "Spikes PseudoPopulation Posterior RegimePosterior GaussianPosterior",
}
_MODULE_OF = {kind: module for module, kinds in _KINDS_BY_MODULE.items() for kind in kinds.split()}


class Schema(NamedTuple):
    """How the objects of a public class are stored.

    ``store(object, keep_rows)`` gives its members by name. ``restore(fields)`` checks them and builds it.
    """

    cls: type
    store: Callable[[Any, bool], dict[str, Any]]
    restore: Callable[[Fields], Any]


def find_schema(kind: str) -> Schema | None:
    """The schema of the class with this bare name."""
    if kind not in _MODULE_OF:
        return None
    schemas = importlib.import_module(f".{_MODULE_OF[kind]}", __package__).SCHEMAS
    return next(schema for schema in schemas if schema.cls.__name__ == kind)


def schema_of(value: Any) -> Schema | None:
    """The schema of an object. A user's subclass has none."""
    schema = find_schema(type(value).__name__)
    return schema if schema is not None and schema.cls is type(value) else None


def restore(kind: str, members: dict[str, Any]) -> Any:
    """The object of the named class that has these members."""
    schema = find_schema(kind)
    if schema is None:
        raise ValueError(f"it names the class {kind!r}, which is not one of popcode's models")
    return schema.restore(Fields(members, kind))
