"""Comparison of recommenders under one split-and-evaluate protocol."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scorbench.api.available_configs import list_configs
    from scorbench.api.comparison import compare, open_results
    from scorbench.api.deletion import DeletionPlan, plan_deletion
    from scorbench.api.external import ExternalEvaluation, export_splits, score_external
    from scorbench.api.prediction import predict_file
    from scorbench.api.registration import register_model
    from scorbench.api.reports import write_report
    from scorbench.api.resolved_configs import resolve_configs
    from scorbench.api.results import Results
    from scorbench.api.training import train_model
    from scorbench.api.ui import UIServer, serve_ui
    from scorbench.evaluation.metrics import ListMetric, Lists, RatingMetric
    from scorbench.tracking.registry import RegisteredModel

__all__ = [
    "DeletionPlan",
    "ExternalEvaluation",
    "ListMetric",
    "Lists",
    "RatingMetric",
    "RegisteredModel",
    "Results",
    "UIServer",
    "compare",
    "export_splits",
    "list_configs",
    "open_results",
    "plan_deletion",
    "predict_file",
    "register_model",
    "resolve_configs",
    "score_external",
    "serve_ui",
    "train_model",
    "write_report",
]

# Each module is imported on first use, so that `scorbench --help` starts instantly.
_MODULES_BY_EXPORT = {
    "DeletionPlan": "scorbench.api.deletion",
    "ExternalEvaluation": "scorbench.api.external",
    "ListMetric": "scorbench.evaluation.metrics",
    "Lists": "scorbench.evaluation.metrics",
    "RatingMetric": "scorbench.evaluation.metrics",
    "RegisteredModel": "scorbench.tracking.registry",
    "Results": "scorbench.api.results",
    "UIServer": "scorbench.api.ui",
    "compare": "scorbench.api.comparison",
    "export_splits": "scorbench.api.external",
    "list_configs": "scorbench.api.available_configs",
    "open_results": "scorbench.api.comparison",
    "plan_deletion": "scorbench.api.deletion",
    "predict_file": "scorbench.api.prediction",
    "register_model": "scorbench.api.registration",
    "resolve_configs": "scorbench.api.resolved_configs",
    "score_external": "scorbench.api.external",
    "serve_ui": "scorbench.api.ui",
    "train_model": "scorbench.api.training",
    "write_report": "scorbench.api.reports",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES_BY_EXPORT:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES_BY_EXPORT[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
