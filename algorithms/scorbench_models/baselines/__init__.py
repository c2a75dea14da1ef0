"""Baseline recommenders for rating prediction and top-N recommendation, imported lazily."""

from importlib import import_module
from typing import Any

_MODULE_BY_CLASS = {
    "ALS": "implicit_factors",
    "ALSCoord": "als_coord",
    "ALSWR": "als_wr",
    "BiasSGD": "surprise_factors",
    "BiasSGD2": "bias_sgd2",
    "DTEC": "dtec",
    "EASE": "ease",
    "EnrichedAE": "enriched_ae",
    "IALS": "irspack_models",
    "ImplicitALS": "implicit_factors",
    "ImplicitBPR": "implicit_factors",
    "ItemItem": "knn",
    "Markov": "markov",
    "MyFM": "myfm_svdpp",
    "NMF": "surprise_factors",
    "PersonalFrequency": "personal_frequency",
    "PMean": "p_mean",
    "Popular": "popular",
    "RBM": "rbm",
    "RecentPopular": "recent_popular",
    "RP3beta": "rp3beta",
    "SGD": "surprise_factors",
    "SLIM": "irspack_models",
    "SlopeOne": "slope_one",
    "SVDPP": "surprise_factors",
    "TimedEASE": "ease_time",
    "TIFUKNN": "tifu_knn",
    "TimedMyFM": "myfm_svdpp",
    "UI2vec": "ui2vec",
    "UserUser": "knn",
}
__all__ = list(_MODULE_BY_CLASS)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_BY_CLASS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_BY_CLASS[name]}"), name)
