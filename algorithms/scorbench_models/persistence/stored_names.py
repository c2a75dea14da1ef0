"""The reader of stored_names.toml, which maps the names in model files to those in the code."""

import tomllib
from dataclasses import dataclass
from functools import cache
from importlib import import_module, resources
from typing import Any, Literal

PACKAGE_PREFIX = "scorbench_models."

type Section = Literal["models", "named_tuples", "pickle_only"]
type NameMap = dict[str, str]  # From stored name to attribute name.

NAME_GROUPS = ("arguments", "state", "rating_state", "optional_state", "pickled_state")


@dataclass(frozen=True, kw_only=True)
class StoredClass:
    """One entry of the table, merged with the entries that it extends.

    Attributes:
        section: The table section, which determines how the class may be stored.
        stored_name: The class's name in model files.
        pickled_name: Its import path in pickles of format version 2, without the package name.
        class_path: Its current import path, without the package name.
        arguments: The constructor's arguments.
        state: The learned attributes that every file has.
        rating_state: The learned attributes that a file has if the model was fitted on ratings.
        optional_state: The attributes that are computed lazily, or set only by some calls.
        pickled_state: The attributes that only pickles store under these names.
    """

    section: Section
    stored_name: str
    pickled_name: str
    class_path: str
    arguments: NameMap
    state: NameMap
    rating_state: NameMap
    optional_state: NameMap
    pickled_state: NameMap

    @property
    def attribute_names(self) -> NameMap:
        """The attribute name for every stored name."""
        return self.arguments | self.learned_state | self.pickled_state

    @property
    def learned_state(self) -> NameMap:
        """The learned attributes that a file may contain."""
        return self.state | self.rating_state | self.optional_state

    def get_required_state(self, has_ratings: bool) -> NameMap:
        """Return the learned attributes that a file must contain.

        Args:
            has_ratings: Whether the model was fitted on ratings, as opposed to implicit feedback.
        """
        return self.state | self.rating_state if has_ratings else self.state

    def import_class(self) -> Any:
        """Import and return the class."""
        module_name, _, class_name = (PACKAGE_PREFIX + self.class_path).rpartition(".")
        return getattr(import_module(module_name), class_name)


@cache
def load_stored_classes() -> dict[str, StoredClass]:
    """Return the table's entries by stored name."""
    table_file = resources.files(__package__) / "stored_names.toml"
    table: Any = tomllib.loads(table_file.read_text(encoding="utf-8"))
    entries: dict[str, Any] = {}
    for section in table.values():
        entries |= section
    stored_classes = {}
    for section_name, section in table.items():
        for stored_name, entry in section.items():
            name_maps = {
                group: _collect_names(entries, stored_name, group) for group in NAME_GROUPS
            }
            stored_classes[stored_name] = StoredClass(
                section=section_name,
                stored_name=stored_name,
                pickled_name=entry.get("pickled_name", stored_name),
                class_path=entry["class"],
                **name_maps,
            )
    return stored_classes


@cache
def _get_entries_by_import_path() -> dict[str, StoredClass]:
    return {PACKAGE_PREFIX + entry.class_path: entry for entry in load_stored_classes().values()}


def find_stored_class(cls: type) -> StoredClass | None:
    """Return the table's entry for a class, or None if it is not listed.

    Args:
        cls: The class. A subclass does not match the entry of its base class.
    """
    return _get_entries_by_import_path().get(f"{cls.__module__}.{cls.__qualname__}")


def _collect_names(entries: dict[str, Any], stored_name: str, group: str) -> NameMap:
    """Return the names in `group` of the entry `stored_name`, including inherited names."""
    entry = entries[stored_name]
    names: NameMap = {}
    for base_name in entry.get("extends", ()):
        names |= _collect_names(entries, base_name, group)
    return names | entry.get(group, {})
