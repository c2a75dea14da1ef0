"""Verification that a process executes a run with the code, libraries and files of the run's key.

The key is computed when a sweep starts. A worker or a cluster node imports the code later, and
reuses it for later runs, so each process compares what it has imported with the key's inputs.
"""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib import metadata
from operator import attrgetter
from pathlib import Path

from scorbench.evaluation.hashing import hash_json
from scorbench.evaluation.spec import Spec
from scorbench.fingerprint import import_log
from scorbench.fingerprint.object_hash import ObjectHash
from scorbench.fingerprint.source_hash import ModuleHash, find_source_file, matches_hash
from scorbench_models.runtime.file_hash import hash_bytes, hash_file

get_package_distributions = cache(metadata.packages_distributions)


class DependencyChangedError(Exception):
    """A mismatch between a run's key and the code, library or input file that the process uses.

    Args:
        message: A description of the mismatch.
        is_retryable: Whether a new process might succeed where this one cannot.
    """

    def __init__(self, message: str, is_retryable: bool = False) -> None:
        super().__init__(message)
        self.is_retryable = is_retryable


class GlobalsMismatchError(Exception):
    """A mismatch between a run's key and the globals of an unchanged module.

    It occurs, for example, if the module reads a file at import time.

    Args:
        object_name: The "module:qualified_name" of the class or function that uses the globals.
    """

    def __init__(self, object_name: str) -> None:
        super().__init__(object_name)
        self.object_name = object_name


@dataclass(frozen=True)
class Dependencies:
    """The inputs of a run's key that each process imports or reads separately.

    Attributes:
        modules: The source hashes, by module name.
        libraries: The versions, by distribution name.
        input_files: The content hashes, by path.
        objects: The in-memory hash of each user class and function, by "module:qualified_name".
    """

    modules: Mapping[str, ModuleHash] = field(default_factory=dict)
    libraries: Mapping[str, str] = field(default_factory=dict)
    input_files: Mapping[Path, str] = field(default_factory=dict)
    objects: Mapping[str, str] = field(default_factory=dict)

    def __or__(self, other: Dependencies) -> Dependencies:
        return Dependencies(
            {**self.modules, **other.modules},
            {**self.libraries, **other.libraries},
            {**self.input_files, **other.input_files},
            {**self.objects, **other.objects},
        )

    @contextmanager
    def verify_unchanged(self) -> Iterator[None]:
        """Raise `DependencyChangedError` unless the block runs with exactly these dependencies.

        Editing a module after its import has no effect on the block, and is accepted. If the block
        raises and an import has changed, `DependencyChangedError` replaces the original exception.
        """
        import_log.logged_packages.update(name.partition(".")[0] for name in self.modules)
        tree_signatures = {path: _get_tree_signature(path) for path in self.input_files}
        self._check_input_files()
        self.check_imports()
        try:
            yield
        except Exception:
            self.check_imports()
            raise
        self.check_imports()
        for path, initial_signature in tree_signatures.items():
            # The model may have read the file after an edit that was later reverted.
            if _get_tree_signature(path) != initial_signature:
                raise DependencyChangedError(
                    _describe_change(path, "during the run"), is_retryable=True
                )
        self._check_input_files()

    def check_imports(self) -> None:
        """Raise `DependencyChangedError` if an imported module or library differs from the key."""
        self._check_modules()
        self._check_libraries()

    def _check_modules(self) -> None:
        for module_name, module_hash in self.modules.items():
            source = import_log.get_imported_source(module_name)
            if source is not None and not matches_hash(source, module_name, module_hash):
                path = find_source_file(module_name) or Path(module_name)
                is_restored = path.is_file() and matches_hash(
                    path.read_bytes(), module_name, module_hash
                )
                raise DependencyChangedError(_describe_change(path), is_retryable=is_restored)

    def _check_libraries(self) -> None:
        for library, version in get_library_versions(*self.libraries).items():
            if version != self.libraries[library]:
                raise DependencyChangedError(
                    f"The sweep started with {library} {self.libraries[library]}, but the run's "
                    f"environment has {library} {version}. Use one environment for the whole sweep."
                )
        for package in import_log.find_reinstalled_packages():
            if not self.libraries.keys().isdisjoint(get_package_distributions().get(package, ())):
                raise DependencyChangedError(
                    f"{package} was reinstalled after it had been imported. Restart Python.",
                    is_retryable=True,
                )

    def check_globals(self) -> None:
        """Raise `GlobalsMismatchError` if the globals of the user's code differ from the key.

        Call this after the import and before the first run, which may modify the globals.
        """
        for name, expected_hash in self.objects.items():
            code_object = find_imported_object(name)
            if code_object is not None and _hash_initial_state(code_object) != expected_hash:
                raise GlobalsMismatchError(name)

    def _check_input_files(self) -> None:
        for path, expected_hash in self.input_files.items():
            try:
                is_unchanged = hash_input_file(path) == expected_hash
            except OSError as error:
                raise DependencyChangedError(
                    f"Cannot read the input file {path}: {error.strerror}."
                ) from error
            if not is_unchanged:
                raise DependencyChangedError(
                    _describe_change(path), is_retryable=_is_imported(path)
                )


@dataclass(frozen=True)
class KeyedSpec(Spec):
    """A spec whose result will be stored, so that its dependencies must not change.

    Attributes:
        dependencies: The inputs of the key, for the executing process to verify.
    """

    dependencies: Dependencies = field(default_factory=Dependencies, repr=False, compare=False)


def get_dependencies(spec: Spec) -> Dependencies:
    """Return the inputs of the key of `spec`, which are empty unless it is a `KeyedSpec`.

    Args:
        spec: The run.
    """
    return spec.dependencies if isinstance(spec, KeyedSpec) else Dependencies()


def find_imported_object(name: str) -> object | None:
    """Return the class or function `name`, or None if this process has not imported it.

    Args:
        name: The object's "module:qualified_name".
    """
    module_name, _, qualified_name = name.partition(":")
    if module_name == "__main__" or module_name not in sys.modules:
        return None
    try:
        return attrgetter(qualified_name)(sys.modules[module_name])
    except AttributeError:
        return None


def get_library_versions(*libraries: str) -> dict[str, str]:
    """Return the installed version of each of `libraries`, or "absent".

    Args:
        *libraries: Distribution names.
    """
    if not libraries:
        return {}
    # Reading a version takes milliseconds, so it is cached until an installation modifies a
    # directory of sys.path.
    search_path_state = tuple(
        (directory, directory.stat().st_mtime_ns)
        for directory in map(Path, sys.path)
        if directory.exists()
    )
    return {library: _read_version(library, search_path_state) for library in libraries}


def hash_input_file(path: Path) -> str:
    """Return the content hash of the model's input file or directory at `path`.

    A model may import a Python file by a computed name. If the imported source differs from the
    file, the hash includes both.

    Args:
        path: The file or directory.
    """
    file_hashes = {}
    for file_path in _list_files(path):
        file_hash = _hash_content(file_path, _get_tree_signature(file_path))
        imported_hash = _hash_imported_source(file_path)
        if imported_hash and imported_hash != file_hash:
            file_hash += imported_hash
        file_hashes[str(file_path.relative_to(path))] = file_hash
    return hash_json(file_hashes)


@cache
def _hash_initial_state(class_or_function: object) -> str:
    """Return the hash of `class_or_function`, cached before a run can modify its globals."""
    return ObjectHash(class_or_function).hexdigest


def _is_imported(path: Path) -> bool:
    return any(_hash_imported_source(file_path) for file_path in _list_files(path))


def _hash_imported_source(path: Path) -> str | None:
    """Return the SHA-256 of the source that this process imported from `path`, if any."""
    if path.suffix == ".py":
        for imported_path, source in import_log.get_imported_files().items():
            if imported_path.name == path.name and imported_path.resolve() == path.resolve():
                return hash_bytes(source)
    return None


@lru_cache(maxsize=1024)
def _read_version(library: str, search_path_state: object) -> str:
    try:
        return metadata.version(library)
    except metadata.PackageNotFoundError:
        return "absent"


@cache
def _hash_content(path: Path, cache_key: object) -> str:
    """Return the SHA-256 of the file at `path`, cached until `cache_key` changes."""
    return hash_file(path)


def _list_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    entries = (entry for entry in sorted(path.iterdir()) if entry.name != "__pycache__")
    return [file_path for entry in entries for file_path in _list_files(entry)]


def _get_tree_signature(path: Path) -> object:
    """Return a value that changes with every write below `path`, even a reverted one."""
    try:
        file_statuses = [file_path.stat() for file_path in _list_files(path)]
    except OSError:
        return None
    return tuple(
        (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        for status in file_statuses
    )


def _describe_change(path: Path, time_description: str = "after the sweep had read it") -> str:
    return (
        f"{path} changed {time_description}, so the run's key no longer matches its inputs. "
        "Start the sweep again."
    )
