"""The versions of the code, libraries and input files that can change a run's result."""

import sys
from collections.abc import Callable, Collection, Iterable
from dataclasses import fields
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

from scorbench.evaluation.error_text import reject_exit
from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.metrics import Metric, find_metric
from scorbench.evaluation.spec import Spec
from scorbench.fingerprint.dependencies import (
    Dependencies,
    KeyedSpec,
    find_imported_object,
    get_library_versions,
    get_package_distributions,
    hash_input_file,
)
from scorbench.fingerprint.import_log import PROJECT_PACKAGES
from scorbench.fingerprint.object_hash import ObjectHash
from scorbench.fingerprint.source_hash import get_top_level_package, hash_sources, is_user_module
from scorbench_models import InputError, Recommender

# The protocol hash includes these modules and their transitive imports.
PROTOCOL_MODULES = ("scorbench.evaluation.pipeline", "scorbench.data.protocol")
# Hashed separately, so that an edit affects only the runs with annotations=true.
ANNOTATION_MODULE = "scorbench.evaluation.annotations"
CORE_LIBRARIES = ("numpy", "numba", "scipy")  # Their versions are in every run's key.
# The source of a base class from these packages is not hashed, as the version identifies it.
_VERSIONED_PACKAGES = ("abc", "builtins", "surprise", "cornac")


class CodeHash(NamedTuple):
    """The hash of classes, functions or modules, with the dependencies that determine it.

    Attributes:
        hexdigest: The hash.
        dependencies: The modules and libraries that `hexdigest` depends on.
    """

    hexdigest: str
    dependencies: Dependencies


class VersionResolver:
    """A snapshot of the code, library and file versions at the start of one sweep.

    Each version is computed once. Anything that might affect a result is included.
    """

    def __init__(self) -> None:
        self._hash_code: Callable[..., CodeHash] = cache(hash_code)
        self._hash_protocol = cache(lambda: _hash_modules(PROTOCOL_MODULES, [ANNOTATION_MODULE]))
        self._hash_annotation_code = cache(lambda: _hash_modules([ANNOTATION_MODULE]))
        self._hash_input_file = cache(_hash_input_file)
        self._get_library_versions = cache(get_library_versions)
        # Specs with equal dependencies share one object, because a sweep may have 100,000 specs.
        self._dependency_cache: dict[tuple[str, ...], Dependencies] = {}

    def attach_versions(self, spec: Spec) -> Spec:
        """Return `spec` with the versions for its key, and the dependencies to verify them.

        Args:
            spec: A run whose result will be stored.

        Raises:
            InputError: If an input file of the model cannot be read.
        """
        models = _find_models(spec.algorithm.model)
        library_versions = self._get_library_versions(*_list_libraries(models, spec))
        algorithm_hash = self._hash_code(*_list_model_classes(models), *_list_callables(models))
        protocol_hashes = [self._hash_protocol(), self._hash_code(type(spec.protocol.split))]
        versions = {
            "algorithm_code": algorithm_hash.hexdigest,
            "protocol_code": hash_json([code_hash.hexdigest for code_hash in protocol_hashes]),
            **library_versions,
        }
        input_files = self._hash_input_files(models, spec.algorithm.name)
        if input_files:
            versions["input_files"] = hash_json(list(input_files.values()))

        extra_code_hashes = self.hash_metrics(spec)
        if spec.tuning.space:
            for metric in spec.metrics:
                if find_metric(spec.metric_selection.tuning_metric.name, [metric]):
                    versions["objective_code"] = extra_code_hashes[metric.name]
        code_hashes = [algorithm_hash, *protocol_hashes, *map(self._hash_metric, spec.metrics)]
        if spec.annotations:
            extra_code_hashes["annotations"] = self._hash_annotation_code().hexdigest
            code_hashes.append(self._hash_annotation_code())

        dependencies = Dependencies(libraries=library_versions, input_files=input_files)
        field_values = {field.name: getattr(spec, field.name) for field in fields(spec)}
        field_values["preflight"] = spec.preflight.with_versions(versions, extra_code_hashes)
        field_values["dependencies"] = self._merge_dependencies(dependencies, code_hashes)
        return KeyedSpec(**field_values)

    def hash_metrics(self, spec: Spec) -> dict[str, str]:
        """Return the hash of the code and attributes of each of `spec.metrics`, by metric name.

        A table compares runs on a custom metric only if their hashes are equal.

        Args:
            spec: The run whose `metrics` are hashed.
        """
        metric_hashes = {}
        for metric in spec.metrics:
            code_hash = self._hash_metric(metric)
            attribute_hash = ObjectHash(metric.__dict__)
            metric_hashes[metric.name] = hash_json([code_hash.hexdigest, attribute_hash.hexdigest])
        return metric_hashes

    def _hash_metric(self, metric: Metric) -> CodeHash:
        return self._hash_code(type(metric), *_list_callables([metric]))

    def _hash_input_files(self, models: list[Recommender], algorithm_name: str) -> dict[Path, str]:
        with reject_exit(f"Cannot list the input files of {algorithm_name}"):
            paths = [Path(path).absolute() for model in models for path in model.input_files()]
        return {path: self._hash_input_file(path) for path in paths}

    def _merge_dependencies(
        self, dependencies: Dependencies, code_hashes: list[CodeHash]
    ) -> Dependencies:
        cache_key = (repr(dependencies), *(code_hash.hexdigest for code_hash in code_hashes))
        if cache_key not in self._dependency_cache:
            for code_hash in code_hashes:
                dependencies |= code_hash.dependencies
            self._dependency_cache[cache_key] = dependencies
        return self._dependency_cache[cache_key]


def hash_code(*code_objects: Any) -> CodeHash:
    """Return the hash of `code_objects`, of their base classes and of their imports.

    Both the source files and the objects in memory are hashed. The files determine the imports.
    The in-memory hash identifies notebook code, and a module that was edited but not reloaded.

    Args:
        *code_objects: Classes and functions.
    """
    definitions = [
        definition
        for code_object in code_objects
        for definition in getattr(code_object, "__mro__", [code_object])
    ]
    memory_hash = ObjectHash(
        [definition for definition in definitions if is_user_module(definition.__module__)]
    )
    source_modules = set()
    referenced_packages = set()
    for name in memory_hash.module_names:
        if is_user_module(name) or name.startswith(PROJECT_PACKAGES):
            source_modules.add(name)
        elif not is_user_module(get_top_level_package(name)):
            referenced_packages.add(get_top_level_package(name))
    for definition in definitions:
        if _needs_source_hash(definition.__module__):
            source_modules.add(definition.__module__)
    source_hash = hash_sources(sorted(source_modules))
    package_hash = _hash_packages(source_hash.third_party_packages | referenced_packages)
    code_dependencies = Dependencies(
        modules=source_hash.module_hashes, objects=_hash_importable_objects(code_objects)
    )
    return CodeHash(
        hash_json([source_hash.hexdigest, memory_hash.hexdigest, package_hash.hexdigest]),
        code_dependencies | package_hash.dependencies,
    )


def _find_models(value: object) -> list[Recommender]:
    """Return the models in `value` and in their attributes, searching lists, tuples and dicts."""
    if isinstance(value, list | tuple | dict):
        elements = value.values() if isinstance(value, dict) else value
        return [model for element in elements for model in _find_models(element)]
    if isinstance(value, Recommender):
        return [value, *_find_models(value.__dict__)]
    return []


def _list_model_classes(models: list[Recommender]) -> list[type]:
    """Return the class of each of `models`, followed by its `wrapped_class` or `object`."""
    model_classes: list[type] = []
    for model in models:
        model_classes += [type(model), getattr(model, "wrapped_class", object)]
    return model_classes


def _list_libraries(models: list[Recommender], spec: Spec) -> list[str]:
    libraries = set(CORE_LIBRARIES)
    for model in models:
        libraries.update(model.libraries)
    if spec.tuning.space:
        libraries.add("optuna")
    return sorted(libraries)


def _list_callables(instances: Iterable[object]) -> list[Any]:
    """Return the functions in the attributes of `instances`, and the classes of other callables."""
    callables = []
    for instance in instances:
        for value in filter(callable, instance.__dict__.values()):
            callables.append(value if hasattr(value, "__qualname__") else type(value))
    return callables


def _hash_importable_objects(code_objects: Iterable[Any]) -> dict[str, str]:
    """Return the hash of each of the user's `code_objects` that is importable by name."""
    objects_by_name = {
        f"{code_object.__module__}:{code_object.__qualname__}": code_object
        for code_object in code_objects
    }
    return {
        name: ObjectHash(code_object).hexdigest
        for name, code_object in objects_by_name.items()
        if is_user_module(code_object.__module__) and find_imported_object(name) is code_object
    }


def _hash_modules(module_names: Iterable[str], excluded_modules: Collection[str] = ()) -> CodeHash:
    source_hash = hash_sources(module_names, excluded_modules)
    return CodeHash(source_hash.hexdigest, Dependencies(modules=source_hash.module_hashes))


def _needs_source_hash(module_name: str | None) -> bool:
    if not module_name:
        return False
    return get_top_level_package(module_name) not in _VERSIONED_PACKAGES


def _hash_packages(packages: set[str]) -> CodeHash:
    """Hash the version of each of `packages`, and its source if installed from a path or URL.

    Such a package can change without a new version number.
    """
    distribution_hashes: dict[str, str] = {}
    dependencies = Dependencies()
    for package in sorted(packages - {*CORE_LIBRARIES, *sys.stdlib_module_names}):
        for distribution in get_package_distributions().get(package, ()):
            has_direct_url = metadata.distribution(distribution).read_text("direct_url.json")
            code_hash = _hash_modules([package] if has_direct_url else [])
            versions = get_library_versions(distribution)
            distribution_hashes[distribution] = versions[distribution] + code_hash.hexdigest
            dependencies |= code_hash.dependencies | Dependencies(libraries=versions)
    return CodeHash(hash_json(distribution_hashes), dependencies)


def _hash_input_file(path: Path) -> str:
    try:
        return hash_input_file(path)
    except OSError as error:
        raise InputError(
            f"The model's input file {error.filename} cannot be read: {error.strerror}."
        ) from error
