"""The source code and the pip requirements with which a registered model is served.

scorbench is on no package index, so a requirement with its name could install an unrelated package.
The model therefore contains that code, and any other that was not installed from an index.
"""

import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import scorbench_models
from scorbench.fingerprint.dependencies import get_library_versions, get_package_distributions
from scorbench.fingerprint.import_log import PROJECT_PACKAGES
from scorbench.fingerprint.source_hash import find_source_file, get_top_level_package
from scorbench.fingerprint.versions import CORE_LIBRARIES, hash_code
from scorbench_models import Recommender
from scorbench_models.base.hyperparameters import get_wrapped_models

# The libraries that `scorbench_models` and served_model.py import for every model.
SERVING_LIBRARIES = (
    *CORE_LIBRARIES,
    "cloudpickle",
    "mlflow",
    "pandas",
    "psutil",
    "pyarrow",
    "pydantic",
    "scikit-learn",
    "threadpoolctl",
)


def export_environment(model: Recommender, code_directory: Path) -> list[str]:
    """Copy the code that `model` needs and no index provides, and return the other requirements.

    Args:
        model: The model to serve.
        code_directory: The directory to create. It receives top-level packages and modules.

    Returns:
        A pip requirement for each library, pinned to its installed version.
    """
    package_directory = Path(scorbench_models.__file__).parent
    shutil.copytree(
        package_directory,
        code_directory / package_directory.name,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    models = list(_iterate_models(model))
    model_classes = [type(inner_model) for inner_model in models]
    model_classes += [getattr(inner_model, "wrapped_class", object) for inner_model in models]
    dependencies = hash_code(*model_classes).dependencies

    libraries = {*SERVING_LIBRARIES, *dependencies.libraries}
    libraries.update(library for inner_model in models for library in inner_model.libraries)
    for module_name in dependencies.modules:
        package = get_top_level_package(module_name)
        if package in (*PROJECT_PACKAGES, "__main__"):  # A script's classes are pickled by value.
            continue
        distributions = get_package_distributions().get(package, ())
        if any(map(_is_from_index, distributions)):
            libraries.update(distributions)
        else:
            _copy_module(module_name, code_directory)

    versions = get_library_versions(*sorted(filter(_is_from_index, libraries)))
    # An index has no local version, such as "2.0+cpu".
    return [f"{library}=={version.partition('+')[0]}" for library, version in versions.items()]


def _iterate_models(model: Recommender) -> Iterator[Recommender]:
    yield model
    for wrapped_model in get_wrapped_models(model).values():
        yield from _iterate_models(wrapped_model)


def _is_from_index(library: str) -> bool:
    """Return whether `library` is installed, and was not installed from a path or a URL."""
    if library in SERVING_LIBRARIES:  # conda records the path of its build for these.
        return True
    try:
        distribution = metadata.distribution(library)
    except metadata.PackageNotFoundError:
        return False
    return distribution.name != "scorbench" and not distribution.read_text("direct_url.json")


def _copy_module(module_name: str, code_directory: Path) -> None:
    """Copy the source file of `module_name` to its importable path in `code_directory`."""
    source_path = find_source_file(module_name)
    if source_path is None:
        return
    module_path = code_directory.joinpath(*module_name.split("."))
    if source_path.name == "__init__.py":
        module_path /= "__init__"
    module_path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source_path, module_path.with_suffix(".py"))
