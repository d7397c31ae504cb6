"""Ready-made observers: a set of rivals with the same freedom, and the models of four papers."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.checks import check_option, near_names
from ..core.grids import Line
from ..fusion.causal import CausalInference
from ..fusion.criterion import FixedCriterion
from ..fusion.named import MODEL_NAMES, named_model
from ..fusion.ridge import RidgePrior
from .observer import Observer
from .parameters import family
from .responses import choice_reports
from .spec import parameter_names

PAPERS = ("kording", "acerbi", "lindborg", "liu")


def standard_observers(
    models: Sequence[str] = MODEL_NAMES,
    choices: Sequence | None = None,
    *,
    parameters: Mapping[str, float | str | None] | None = None,
    by: Mapping[str, str | Sequence[str]] | None = None,
    **settings: Any,
) -> dict[str, Observer]:
    """An observer for each of "forced", "segregation", "ridge", "averaging", "selection" and "matching".

    ``models`` may also name "criterion", for ``FixedCriterion``, or a `published_observer`, such as "liu" or
    "liu-matching". But for those, every source prior is free. With three or more categories the linear
    models' is flat, since the stimuli's fitted positions take its place. ``parameters`` and ``by`` go to the
    models that have those parameters, and the other ``settings`` to every ``Observer``.
    """
    observers, used = {}, set()
    for name in models:
        observers[name] = observer = _named_observer(name, choices, settings)
        used |= (known := set(parameter_names(observer)))
        for argument, given in ("parameters", parameters), ("by", by):
            own = {key: value for key, value in (given or {}).items() if family(key) in known}
            setattr(observer, argument, (getattr(observer, argument) or {}) | own or None)
    for name in (*(parameters or {}), *(by or {})):
        if family(name) not in used:
            raise ValueError(
                f"None of these models has a parameter {name!r}. {near_names(name, sorted(used))}"
            )
    return observers


def _named_observer(name: str, choices: Sequence | None, settings: dict[str, Any]) -> Observer:
    paper, _, strategy = str(name).partition("-")
    if paper in PAPERS:
        return published_observer(
            paper, strategy or None, **settings | ({} if choices is None else {"choices": choices})
        )
    is_criterion = check_option("model", name, (*MODEL_NAMES, "criterion", *PAPERS)) == "criterion"
    model = FixedCriterion() if is_criterion else named_model(name)
    if choices is None or isinstance(choices, str) or not choice_reports(choices).sets_the_axis:
        model.set_params(**dict.fromkeys(model.parameters()))
    return Observer(model, choices, **settings)


def published_observer(paper: str, strategy: str | None = None, **settings: Any) -> Observer:
    """A paper's model, unfitted, for its own task and in its own units.

    Parameters
    ----------
    paper : str
        - "kording": Körding et al. (2007). Causal inference, for five buttons from -10° to 10°.
        - "acerbi": Acerbi, Dokka, Angelaki & Ma (2018). A fixed criterion for each task, for headings that
          are judged left (-1) or right (1), and same or different.
        - "lindborg": Lindborg & Andersen (2021). The ridge, by the column ``synchronous``, for G, D and B.
        - "liu": Liu, Holland, Ma & Acerbi. Causal inference with eccentric noise and a peaked prior, for
          pointing within ±45°, and same or different.
    strategy : {"averaging", "selection", "matching"}, optional
        That of causal inference, which is averaging by default. For "acerbi", it replaces the criterion.
    **settings
        Other arguments of ``Observer``. ``parameters`` are added to the paper's.

    Examples
    --------
    >>> published_observer("liu", strategy="matching").prior
    'peaked'
    """
    causal = CausalInference(mu_p=0, strategy=strategy or "averaging")
    own: dict[str, Any]
    match check_option("paper", paper, PAPERS):
        case "kording":
            own = {"model": causal, "choices": [-10, -5, 0, 5, 10], "joint": False}
            own["parameters"] = {"lapse": 0, "p_same": "p_common"}
        case "acerbi":
            own = {"model": causal if strategy else FixedCriterion(None, None, 0), "choices": [-1, 1]}
            own |= {"noise": "cosine", "space": Line(-90, 90), "readout": "side"}
        case "lindborg":
            if strategy:
                raise ValueError("Lindborg & Andersen's ridge has no strategy.")
            own = {"model": RidgePrior(), "choices": ["G", "D", "B"], "readout": "posterior"}
            own["by"] = {"sigma_o": "synchronous"}
        case _:
            own = {"model": causal, "prior": "peaked", "noise": "eccentric", "space": Line(-45, 45)}
            own["parameters"] = dict.fromkeys(["audio_rescale", "bimodal_a", "bimodal_v"]) | {
                "p_same": "p_common"
            }
    parameters = own.get("parameters", {}) | dict(settings.get("parameters") or {})
    arguments: dict[str, Any] = {"veridical": True, **own, **settings, "parameters": parameters or None}
    return Observer(**arguments)
