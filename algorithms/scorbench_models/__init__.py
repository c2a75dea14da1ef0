"""Recommender models, which can be used without the evaluation harness."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from scorbench_models.base.hyperparameters import setting
from scorbench_models.base.recommender import Recommender
from scorbench_models.base.sequential import SequentialRecommender
from scorbench_models.data.histories import Histories
from scorbench_models.data.queries import Queries
from scorbench_models.data.ratings import Ratings
from scorbench_models.runtime.errors import Diverged, InputError, Unavailable

if TYPE_CHECKING:
    from scorbench_models.scor.bayes.model import BayesSCoR
    from scorbench_models.scor.bayes.timed import TimedBayesSCoR
    from scorbench_models.scor.er_scor import ERSCoR
    from scorbench_models.scor.scor import SCoR
    from scorbench_models.two_stage.model import ChoiceModel

# These classes are imported lazily, because their modules load numba.
_LAZY_EXPORT_MODULES = {
    "BayesSCoR": "scor.bayes.model",
    "ChoiceModel": "two_stage.model",
    "TimedBayesSCoR": "scor.bayes.timed",
    "ERSCoR": "scor.er_scor",
    "SCoR": "scor.scor",
}

load = Recommender.load

__all__ = [
    "BayesSCoR",
    "ChoiceModel",
    "Diverged",
    "ERSCoR",
    "Histories",
    "InputError",
    "Queries",
    "Ratings",
    "Recommender",
    "SCoR",
    "SequentialRecommender",
    "TimedBayesSCoR",
    "Unavailable",
    "load",
    "setting",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORT_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_EXPORT_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY_EXPORT_MODULES})
