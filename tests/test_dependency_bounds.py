"""The tests run on the lowest versions that pyproject.toml allows."""

import re
import tomllib
from importlib.metadata import version
from importlib.util import find_spec
from itertools import chain

from project_paths import PROJECT_ROOT


def read_lower_bounds():
    project = tomllib.loads((PROJECT_ROOT / "pyproject.toml").read_text())["project"]
    requirements = chain(project["dependencies"], *project["optional-dependencies"].values())
    return dict(
        re.match(r"([\w-]+)>=([^,]+)", requirement).groups() for requirement in requirements
    )


def test_dependency_lower_bounds_equal_the_installed_versions():
    lower_bounds = read_lower_bounds()
    if find_spec("torch") is None:  # `make test` does not install it.
        del lower_bounds["torch"]
    assert lower_bounds == {package: version(package) for package in lower_bounds}


def test_torch_lower_bound_equals_the_locked_version():
    packages = tomllib.loads((PROJECT_ROOT / "uv.lock").read_text())["package"]
    locked_versions = [package["version"] for package in packages if package["name"] == "torch"]
    assert locked_versions == [read_lower_bounds()["torch"]]
