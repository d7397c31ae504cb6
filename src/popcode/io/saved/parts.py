"""Objects that their constructor's arguments define: spaces, tuning, noise, populations and splitters."""

from functools import partial
from typing import Any

from sklearn import model_selection

from ...core.categories import Categories
from ...core.grids import Axis, Circle, Line, ProductSpace
from ...encoding.measured import MeasuredTuning
from ...encoding.noise import GaussianNoise, NegativeBinomialNoise, PoissonNoise
from ...encoding.population import Population
from ...encoding.tuning import CosineTuning, GaussianTuning, SigmoidTuning, VonMisesTuning
from .fields import Fields, arguments
from .schema import Schema


def by_arguments(*classes: type) -> list[Schema]:
    """The schemas of classes whose constructors check what they get."""
    return [Schema(cls, arguments, partial(Fields.construct, cls=cls)) for cls in classes]


def _restore_product(fields: Fields) -> ProductSpace:
    factors = fields.get("factors", tuple)
    if not factors or not all(isinstance(each, Axis) for each in factors):
        raise ValueError("ProductSpace/factors must be lines and circles")
    return ProductSpace(factors)


def _store_tuning(tuning: Any, _keep_rows: bool) -> dict[str, Any]:
    return arguments(tuning) | {"n_neurons": tuning.n_neurons}


def _restore_tuning(cls: type, fields: Fields) -> Any:
    tuning = fields.construct(cls)
    fields.size("neurons", fields.get("n_neurons"))
    fields.size("neurons", tuning.n_neurons)
    return tuning


SCHEMAS = [
    *by_arguments(Line, Circle, PoissonNoise, GaussianNoise, NegativeBinomialNoise, Population),
    Schema(ProductSpace, arguments, _restore_product),
    Schema(Categories, lambda space, _: {"labels": space.points}, partial(Fields.construct, cls=Categories)),
    *(
        Schema(cls, _store_tuning, partial(_restore_tuning, cls))
        for cls in (GaussianTuning, VonMisesTuning, CosineTuning, SigmoidTuning, MeasuredTuning)
    ),
    # A user may give one of these as a decoder's `cv`.
    *by_arguments(
        model_selection.GroupKFold,
        model_selection.GroupShuffleSplit,
        model_selection.KFold,
        model_selection.LeaveOneGroupOut,
        model_selection.LeaveOneOut,
        model_selection.PredefinedSplit,
        model_selection.ShuffleSplit,
        model_selection.StratifiedGroupKFold,
        model_selection.StratifiedKFold,
        model_selection.StratifiedShuffleSplit,
        model_selection.TimeSeriesSplit,
    ),
]
