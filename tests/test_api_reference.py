"""The API reference describes every public name, and every hyperparameter of a shipped model."""

import inspect
import re
from dataclasses import fields

import pytest

import scorbench
import scorbench_models
from project_paths import PROJECT_ROOT
from scorbench_models import Recommender, baselines, neural

PUBLIC_OBJECTS = {
    name: getattr(package, name)
    for package in (scorbench, scorbench_models, baselines, neural)
    for name in package.__all__
}
MODEL_CLASSES = [
    value
    for value in PUBLIC_OBJECTS.values()
    if inspect.isclass(value) and issubclass(value, Recommender)
]


def test_api_pages_contain_a_directive_for_every_public_name():
    text = "".join(path.read_text() for path in PROJECT_ROOT.glob("docs/reference/api/*.md"))
    documented_names = set(re.findall(r"^::: \S+\.(\w+)$", text, re.MULTILINE))
    # `load` is documented as a method of `Recommender`.
    assert PUBLIC_OBJECTS.keys() - documented_names == {"load"}


@pytest.mark.parametrize("model_class", MODEL_CLASSES)
def test_model_docstrings_describe_every_hyperparameter(model_class):
    docstrings = "".join(base_class.__doc__ or "" for base_class in model_class.__mro__)
    described_names = set(re.findall(r"^    (\w+): ", docstrings, re.MULTILINE))
    assert {field.name for field in fields(model_class)} <= described_names
