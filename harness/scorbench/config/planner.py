"""Expansion of a grid of override values into validated run specs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any

from scorbench.config.composition import ConfigComposer
from scorbench.config.discovery import CONFIG_GROUPS
from scorbench.config.instantiation import build_metric, build_model, build_object, flatten_config
from scorbench.config.overrides import (
    GridAxes,
    OverrideValues,
    get_config_group,
    iterate_grid,
    strip_prefix,
    to_python_list,
)
from scorbench.config.run_config import (
    PROTOCOL_DEFAULTS,
    SPEC_DEFAULTS,
    TOP_N_KEYS,
    RunConfig,
    apply_overrides,
)
from scorbench.data.dataset import Source
from scorbench.data.protocol import Protocol
from scorbench.data.reading.options import ReadOptions
from scorbench.data.splits import Split
from scorbench.evaluation.spec import Algorithm, Config, Spec, Tuning
from scorbench.fingerprint.object_hash import to_json_compatible
from scorbench.tuning.space_validation import validate_search_space
from scorbench_models import InputError, Unavailable
from scorbench_models.base.hyperparameters import SHARED_HYPERPARAMETERS
from scorbench_models.base.validation import validate_model
from scorbench_models.runtime.errors import create_unknown_name_error

DEFAULT_SPLIT = "auto"
# The type of the object that a Python caller may pass instead of a config name or value.
PYTHON_OBJECT_TYPES = {"dataset": Source, "algorithm": Algorithm, "split": Split, "metrics": tuple}


class SpecPlanner:
    """A builder of run specs that records which overrides apply to which configs.

    Args:
        composer: The composer of the sweep's config files.
        experiment_choice: `{"experiment": NAME}`, or an empty mapping.
    """

    def __init__(self, composer: ConfigComposer, experiment_choice: OverrideValues) -> None:
        self._composer = composer
        self._experiment_choice = experiment_choice
        # Composes the algorithms without the experiment's changes.
        self._default_planner = self
        if composer.has_algorithm_changes(experiment_choice):
            self._default_planner = SpecPlanner(composer, {})
        self._run_configs: dict[str, RunConfig] = {}
        # Specs with equal read options must share one source object, because sources are compared.
        self._apply_read_options = cache(_apply_read_options)
        self._valid_keys: set[str] = set(CONFIG_GROUPS)
        self._applied_keys: set[str] = set()
        self._validated_algorithms: set[str] = set()
        # The dicts with None values are ordered sets of config names.
        self._configs_without_key: dict[str, dict[str, None]] = {}
        self._untunable_algorithms: dict[str, None] = {}

    def generate_specs(self, axes: GridAxes) -> Iterator[Spec]:
        """Yield a spec for each fold of each combination of the values in `axes`.

        Args:
            axes: The values to sweep for each override key.

        Raises:
            InputError: If a combination is invalid.
        """
        swept_read_keys = [key for key in axes if key.startswith("read.") and len(axes[key]) > 1]
        for combination in iterate_grid(axes):
            python_objects = {
                key: combination.pop(key)
                for key, object_type in PYTHON_OBJECT_TYPES.items()
                if isinstance(combination.get(key), object_type)
            }
            group_choices = {
                key: combination.pop(key) for key in list(combination) if get_config_group(key)
            }
            group_choices = self._filter_group_choices(group_choices, python_objects)
            run_config = self._compose_run_config(group_choices, python_objects)
            read_label = ", ".join(f"{key}={combination[key]}" for key in swept_read_keys)
            overrides = self._filter_overrides(combination, run_config)
            spec = self._build_spec(run_config, overrides, read_label)
            _check_min_rating(spec)
            self._check_algorithm(spec)
            for fold in range(spec.protocol.split.n_folds):
                yield replace(spec, fold=fold)

    def check_unapplied_keys(self) -> None:
        """Raise `InputError` if an override applied to none of the generated specs."""
        unapplied_keys = self._configs_without_key.keys() - self._applied_keys
        if not unapplied_keys:
            return
        key = min(unapplied_keys)
        section = key.rpartition(".")[0]
        if section == "read" and not any(name.startswith("read.") for name in self._valid_keys):
            raise InputError(f"{key} only applies to a file passed with --data, or to a DataFrame.")
        sibling_keys = {name for name in self._valid_keys if name.rpartition(".")[0] == section}
        config_names = ", ".join(self._configs_without_key[key])
        error_category = (
            f"config key of {section}={config_names}:" if config_names else "config key"
        )
        raise create_unknown_name_error(error_category, key, sibling_keys)

    def format_notes(self) -> list[str]:
        """Return a message for each override that applied to only some of the generated specs."""
        notes = [
            f"{key} does not apply to {', '.join(config_names)}."
            for key, config_names in self._configs_without_key.items()
        ]
        if self._untunable_algorithms:
            notes.append(f"No hyperparameters to tune in {', '.join(self._untunable_algorithms)}.")
        return notes

    def _compose_run_config(
        self, group_choices: OverrideValues, python_objects: OverrideValues
    ) -> RunConfig:
        cache_key = repr([group_choices, list(map(id, python_objects.values()))])
        if cache_key not in self._run_configs:
            values, config_names = self._composer.compose_values(
                self._experiment_choice, group_choices
            )
            self._run_configs[cache_key] = RunConfig.from_composed_values(
                values, config_names, python_objects
            )
        return self._run_configs[cache_key]

    def _filter_group_choices(
        self, group_choices: OverrideValues, python_objects: OverrideValues
    ) -> Config:
        """Return `group_choices` without each `GROUP@PACKAGE` whose package is not a config key."""
        top_level_choices = {key: name for key, name in group_choices.items() if "@" not in key}
        applicable_choices = dict(top_level_choices)
        for key, name in group_choices.items():
            package = key.partition("@")[2]
            if not package:
                continue
            if not key.startswith("+"):
                run_config = self._compose_run_config(top_level_choices, python_objects)
                if not self._filter_overrides({package: None}, run_config):
                    continue
            applicable_choices[key] = name
        return applicable_choices

    def _filter_overrides(self, overrides: OverrideValues, run_config: RunConfig) -> OverrideValues:
        """Return the `overrides` that set a key of `run_config`, or add one to its sections."""
        self._valid_keys |= {key for key in run_config.valid_keys if not key.endswith("_target_")}
        applicable_overrides = {}
        for key, value in overrides.items():
            name = strip_prefix(key)
            group = name.partition(".")[0]
            if f"{name}._target_" in run_config.valid_keys and isinstance(value, str):
                raise InputError(
                    f"{name} is a wrapped model. To select it, write {group}@{name}={value}"
                )
            required_node = group if key != name and group in CONFIG_GROUPS else name
            node_prefix = f"{required_node}."
            if any(f"{valid_key}.".startswith(node_prefix) for valid_key in run_config.valid_keys):
                applicable_overrides[key] = value
                self._applied_keys.add(name)
            else:
                owner_group = "dataset" if group == "read" else group
                config_name = run_config.config_names.get(owner_group, "")
                self._configs_without_key.setdefault(name, {})[config_name] = None
        return applicable_overrides

    def _build_spec(
        self, run_config: RunConfig, overrides: OverrideValues, read_label: str
    ) -> Spec:
        config = apply_overrides(run_config.values, overrides)
        python_objects = run_config.python_objects
        algorithm = self._build_algorithm(run_config, config["algorithm"])
        tuning = _build_tuning(config["tuning"], algorithm, set(map(strip_prefix, overrides)))
        if tuning.is_enabled and not tuning.space:
            self._untunable_algorithms[algorithm.name] = None

        if source := python_objects.get("dataset"):
            read_options = build_object(config["read"], ReadOptions)
            needs_scale = config["min_rating"] is None
            source = self._apply_read_options(source, read_options, read_label, needs_scale)
            dataset_name = source.label
        else:
            source = _build_named_source(run_config, config["dataset"])
            dataset_name = run_config.config_names["dataset"]

        spec_values = {key: config[key] for key in SPEC_DEFAULTS}
        spec_values["cutoffs"] = tuple(to_python_list(config["cutoffs"]))
        configured_metrics = map(build_metric, to_python_list(config["metrics"]))
        spec_values["metrics"] = (*configured_metrics, *python_objects.get("metrics", ()))
        if any(key in overrides or spec_values[key] != SPEC_DEFAULTS[key] for key in TOP_N_KEYS):
            spec_values["top_n"] = True
        return Spec(
            dataset=dataset_name,
            source=source,
            protocol=_build_protocol(config, python_objects.get("split")),
            algorithm=algorithm,
            tuning=tuning if tuning.space else Tuning(),
            has_default_split=_has_default_split(run_config, config),
            **spec_values,
        )

    def _build_algorithm(self, run_config: RunConfig, algorithm_config: Config) -> Algorithm:
        if misplaced_keys := set(SHARED_HYPERPARAMETERS) & algorithm_config.keys():
            key = min(misplaced_keys)
            raise InputError(
                f"algorithm.{key} is not a hyperparameter. Set {key}= for the whole run instead."
            )
        if custom_algorithm := run_config.python_objects.get("algorithm"):
            changed_values = flatten_config(algorithm_config)
            return replace(
                custom_algorithm,
                model=custom_algorithm.model.with_settings(**changed_values),
                changed_settings=custom_algorithm.changed_settings | changed_values,
            )
        name = run_config.config_names["algorithm"]
        model = build_model(algorithm_config)
        hyperparameters = to_json_compatible(model.get_settings())
        changed_values = self._find_changed_hyperparameters(
            hyperparameters, run_config, algorithm_config
        )
        label = str(algorithm_config.get("label", name))
        note = str(algorithm_config.get("note", ""))
        search_spaces = {
            "search": algorithm_config.get("search", model.search),
            "grid": algorithm_config.get("grid"),
        }
        return Algorithm(name, label, note, model, changed_values, search_spaces)

    def _find_changed_hyperparameters(
        self, hyperparameters: Config, run_config: RunConfig, algorithm_config: Config
    ) -> Config:
        """Return the `hyperparameters` that differ from those of the algorithm's config file.

        Besides an override, an experiment or another wrapped model can cause a difference.
        """
        algorithm_choice = {"algorithm": run_config.config_names["algorithm"]}
        file_values = self._default_planner._compose_run_config(
            algorithm_choice, {}
        ).hyperparameters
        composed_values = run_config.hyperparameters
        changed_values: Config = {}
        for key, value in hyperparameters.items():
            parameter = key.partition(".")[0]
            target_key = f"{parameter}._target_"
            if file_values.get(target_key) != composed_values.get(target_key):
                wrapped_config = algorithm_config[parameter]
                changed_values.setdefault(
                    parameter, wrapped_config.get("label", wrapped_config["_target_"])
                )
            # A replaced wrapped model has its own defaults.
            is_in_replaced_model = parameter != key and parameter in changed_values
            default_values = composed_values if is_in_replaced_model else file_values
            if value != default_values.get(key):
                changed_values[key] = value
        return changed_values

    def _check_algorithm(self, spec: Spec) -> None:
        """Validate the hyperparameters and search space of `spec`, once per distinct algorithm."""
        cache_key = repr((spec.algorithm.name, spec.algorithm.settings, spec.tuning))
        if cache_key in self._validated_algorithms:
            return
        self._validated_algorithms.add(cache_key)
        # A missing package is not an input error: the run is recorded as skipped, with that reason.
        with suppress(Unavailable):
            validate_model(spec.create_model())
            validate_search_space(spec)


def _check_min_rating(spec: Spec) -> None:
    """Raise `InputError` if `min_rating` conflicts with the objective or `relevant_from`.

    `min_rating` converts the ratings of `spec` to implicit feedback.
    """
    min_rating = spec.protocol.min_rating
    if min_rating is None:
        return
    objective = spec.metric_selection.requested_objective
    if objective and objective.needs_ratings:
        raise InputError(
            f"objective={spec.objective} needs ratings, but min_rating={min_rating:g} converts "
            "them to implicit feedback. Remove objective or min_rating."
        )
    if spec.relevant_from is not None and spec.relevant_from > min_rating:
        raise InputError(
            f"relevant_from={spec.relevant_from:g} conflicts with min_rating={min_rating:g}, "
            "which makes every remaining row relevant. Remove relevant_from or min_rating."
        )


def _apply_read_options(
    source: Any, read_options: ReadOptions, read_label: str, needs_scale: bool
) -> Source:
    """Return `source` with `read_options`, and with any `read_label` appended to its label."""
    if not hasattr(source, "options"):
        return source
    label = f"{source.label} ({read_label})" if read_label else source.label
    return replace(source, options=read_options, label=label, needs_scale=needs_scale)


def _build_named_source(run_config: RunConfig, dataset_config: Config) -> Source:
    """Instantiate `dataset_config`, and append its overridden values to the source's label."""
    name = run_config.config_names["dataset"]
    source = build_object({"label": name, **dataset_config})
    default_source = build_object({"label": name, **run_config.dataset_config})
    changed_values = [
        f"{key}={dataset_config.get(key)}"
        for key, value in source.__dict__.items()
        if key != "label" and value != getattr(default_source, key)
    ]
    if not changed_values:
        return source
    return replace(source, label=f"{source.label} ({', '.join(changed_values)})")


def _has_default_split(run_config: RunConfig, config: Config) -> bool:
    """Return whether neither an override nor an experiment selects a split or sets its options."""
    if "split" in run_config.python_objects or run_config.config_names["split"] != DEFAULT_SPLIT:
        return False
    return config["split"].keys() <= {"_target_", "note"}


def _build_protocol(config: Config, custom_split: Split | None) -> Protocol:
    split_values = {key: value for key, value in config["split"].items() if key != "note"}
    if custom_split is None:
        split = build_object(split_values)
    else:
        split = replace(custom_split, **split_values)
    return Protocol(split, **{key: config[key] for key in PROTOCOL_DEFAULTS})


def _build_tuning(tuning_config: Config, algorithm: Algorithm, overridden_keys: set[str]) -> Tuning:
    """Instantiate `tuning_config` with the search space of `algorithm`, minus `overridden_keys`."""
    tuning: Tuning = build_object(tuning_config, Tuning)
    if not tuning.is_enabled:
        return tuning
    full_space = algorithm.search_spaces.get("grid" if tuning.method == "grid" else "search") or {}
    search_space = {
        name: domain
        for name, domain in full_space.items()
        if f"algorithm.{name}" not in overridden_keys
    }
    return replace(tuning, space=search_space)
