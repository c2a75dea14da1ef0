"""The base class of the adapters: hyperparameters, seeding and a new instance for each fit."""

import io
import random
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from copy import deepcopy
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any, ClassVar, Self, override

import numpy as np

from scorbench_models.adapters.constructor_arguments import (
    NO_DEFAULT,
    flatten_arguments,
    get_parameter_defaults,
    get_stored_arguments,
)
from scorbench_models.base.hyperparameters import SHARED_HYPERPARAMETERS
from scorbench_models.base.recommender import Recommender
from scorbench_models.runtime.errors import (
    Diverged,
    InputError,
    Unavailable,
    create_unknown_name_error,
)


@dataclass(kw_only=True, eq=False, repr=False)
class Adapter(Recommender):
    """A `Recommender` that wraps a model of another library. Create one with `adapt`.

    Args:
        wrapped_class: The library's model class, or a user-defined subclass of it.
        arguments: The constructor's arguments or, if there is a `prototype`, its attributes.
        prototype: An instance that cannot be reconstructed from its stored arguments. It is
            deep-copied for each fit.

    Attributes:
        package_name: The library's top-level package.
        seed_parameter: The name of the library's seed parameter.
        forced_arguments: The arguments and attributes whose values override the user's.
        ignored_attributes: The attributes that do not affect the results.
    """

    wrapped_class: type
    arguments: dict[str, Any] = field(default_factory=dict)
    prototype: Any = None

    thread_safe = False  # Each call seeds the global random number generators.
    package_name: ClassVar[str]
    seed_parameter: ClassVar[str]
    forced_arguments: ClassVar[dict[str, Any]]
    ignored_attributes: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    @abstractmethod
    def import_base_class() -> type:
        """Import and return the base class of all the library's models."""

    @classmethod
    def from_class(cls, wrapped_class: type) -> Self:
        """Create an adapter with the constructor's default arguments.

        Args:
            wrapped_class: The library's model class, or a subclass of it.
        """
        return cls(
            wrapped_class=wrapped_class, arguments=cls._get_parameter_defaults(wrapped_class)
        )

    @classmethod
    def from_instance(cls, model: Any) -> Self:
        """Create an adapter with an instance's hyperparameters.

        Learned state is discarded, because the instance may have been fitted on test ratings.

        Args:
            model: An instance of the library's model. It is not modified.

        Raises:
            InputError: `model` is fitted, and its constructor arguments cannot be recovered.
        """
        defaults = cls._get_parameter_defaults(type(model))
        recovered_arguments = get_stored_arguments(model, defaults)
        seed = getattr(model, cls.seed_parameter, None)
        adapter = cls(
            wrapped_class=type(model),
            arguments=deepcopy(defaults | recovered_arguments),
            seed=int(seed) if isinstance(seed, Integral) else 0,
        )
        if cls._is_fitted(model):
            unrecovered_names = set(defaults) - set(recovered_arguments) - cls._get_reserved_names()
            if unrecovered_names:
                raise InputError(
                    f"This {adapter.wrapped_name} is already fitted, and does not store its "
                    f"constructor arguments {', '.join(sorted(unrecovered_names))}. "
                    "Pass an unfitted instance."
                )
            return adapter
        attributes = cls._get_instance_attributes(model)
        if adapter._can_reconstruct(attributes):
            return adapter
        return replace(adapter, arguments=deepcopy(attributes), prototype=deepcopy(model))

    @property
    def wrapped_name(self) -> str:
        """The name of the wrapped class."""
        return self.wrapped_class.__name__

    def __repr__(self) -> str:
        keywords = "".join(f", {name}={value!r}" for name, value in self.get_settings().items())
        return f"adapt({self.wrapped_name}{keywords})"

    @override
    def get_settings(self) -> dict[str, Any]:
        """Return the arguments that are set, with dotted keys for the entries of a dictionary."""
        reserved_names = self._get_reserved_names()
        assigned_arguments = {
            name: value
            for name, value in self.arguments.items()
            if name not in reserved_names and value is not None and value is not NO_DEFAULT
        }
        return flatten_arguments(assigned_arguments)

    @override
    def with_settings(self, **changes: Any) -> Self:
        library_seed = changes.pop(self.seed_parameter, None)
        if library_seed is not None:
            changes.setdefault("seed", library_seed)
        shared_values = {
            name: changes.pop(name) for name in SHARED_HYPERPARAMETERS if name in changes
        }
        arguments = deepcopy(self.arguments)
        for key, value in changes.items():
            name, separator, nested_key = key.partition(".")
            if name in arguments and not separator:
                arguments[name] = deepcopy(value)
            elif name in arguments and isinstance(arguments[name] or {}, Mapping):
                arguments[name] = {**(arguments[name] or {}), nested_key: value}
            else:
                category = f"hyperparameter of {self.wrapped_name}"
                raise create_unknown_name_error(category, key, arguments)
        return replace(self, arguments=arguments, **shared_values)

    def create_wrapped_model(self) -> Any:
        """Return a new, unfitted instance of the wrapped class, seeded and with logging disabled.

        Raises:
            InputError: The constructor rejects the arguments.
        """
        forced_values = {**self.forced_arguments, self.seed_parameter: self.seed}
        arguments = {
            name: forced_values.get(name, value) for name, value in deepcopy(self.arguments).items()
        }
        if self.prototype is None:
            try:
                with self._isolate_call():
                    model = self.wrapped_class(**arguments)
            except (TypeError, ValueError) as error:
                raise InputError(f"{self.wrapped_name}: {error}") from error
        else:
            model = deepcopy(self.prototype)
            model.__dict__.update(arguments)
        # A subclass's constructor may hard-code these values instead of accepting them.
        for name, value in forced_values.items():
            if name in model.__dict__:
                model.__dict__[name] = value
        return model

    def is_library_class(self, cls: type) -> bool:
        """Return whether `cls` is defined by the library itself, rather than by the user.

        Args:
            cls: The class to test.
        """
        return cls.__module__.partition(".")[0] == self.package_name

    @override
    def _validate_configuration(self) -> None:
        missing_names = self._get_missing_argument_names()
        if missing_names:
            raise InputError(
                f"{self.wrapped_name} is missing required constructor arguments: "
                f"{', '.join(missing_names)}."
            )
        self.create_wrapped_model()

    @contextmanager
    def _isolate_call(self) -> Iterator[None]:
        """Isolate a call to the wrapped model from global state, and translate its exceptions.

        Some models use the global random number generators, so those are seeded and then restored.
        The output of the library's classes is suppressed, but a user's subclass may print.
        """
        numpy_rng_state = np.random.get_state()  # noqa: NPY002
        python_rng_state = random.getstate()
        np.random.seed(self.seed)  # noqa: NPY002
        random.seed(self.seed)
        try:
            with ExitStack() as stack:
                if self.is_library_class(self.wrapped_class):
                    stack.enter_context(redirect_stdout(io.StringIO()))
                    stack.enter_context(redirect_stderr(io.StringIO()))
                    stack.enter_context(np.errstate(all="ignore"))
                yield
        except ImportError as error:
            raise Unavailable(
                f"{self.wrapped_name} failed to import a dependency: {error}"
            ) from error
        except ZeroDivisionError as error:
            raise Diverged(f"{self.wrapped_name} divided by zero on this data.") from error
        finally:
            np.random.set_state(numpy_rng_state)  # noqa: NPY002
            random.setstate(python_rng_state)

    def _is_subclass_of(self, *class_names: str) -> bool:
        """Return whether the wrapped class is or inherits from a library class in `class_names`."""
        library_classes = filter(self.is_library_class, self.wrapped_class.__mro__)
        return any(library_class.__name__ in class_names for library_class in library_classes)

    def _can_reconstruct(self, expected_attributes: Mapping[str, Any]) -> bool:
        """Return whether the constructor, given `arguments`, reproduces `expected_attributes`."""
        if self._get_missing_argument_names():
            return False
        try:
            actual_attributes = self._get_instance_attributes(self.create_wrapped_model())
        except InputError:  # The constructor stores an argument in a form that it does not accept.
            return False
        return flatten_arguments(actual_attributes) == flatten_arguments(expected_attributes)

    def _get_missing_argument_names(self) -> list[str]:
        return [name for name, value in self.arguments.items() if value is NO_DEFAULT]

    @staticmethod
    @abstractmethod
    def _is_fitted(model: Any) -> bool:
        """Return whether `model`, an instance of the library's model class, has been fitted."""

    @classmethod
    def _get_parameter_defaults(cls, wrapped_class: type) -> dict[str, Any]:
        return get_parameter_defaults(wrapped_class)

    @classmethod
    def _get_reserved_names(cls) -> set[str]:
        """Return the names of the arguments and attributes that are not hyperparameters."""
        return {cls.seed_parameter, *cls.forced_arguments, *cls.ignored_attributes}

    @classmethod
    def _get_instance_attributes(cls, model: Any) -> dict[str, Any]:
        reserved_names = cls._get_reserved_names()
        return {name: value for name, value in vars(model).items() if name not in reserved_names}
