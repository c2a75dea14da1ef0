"""Hashing of source files and their transitive imports, ignoring comments and formatting."""

import ast
import sys
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any, NamedTuple

from scorbench.evaluation.hashing import hash_json
from scorbench.fingerprint.import_log import PROJECT_PACKAGES, get_imported_source, is_installed
from scorbench_models.runtime.file_hash import hash_bytes

# These packages re-export every model lazily. An import from one of them is resolved to the module
# that defines the name, so that a model's hash does not depend on all other models.
FACADE_PACKAGES = (*PROJECT_PACKAGES, "scorbench_models.baselines")


class ModuleHash(NamedTuple):
    """The hashes of one source file.

    Attributes:
        content_hash: The hash of its bytes, which is cheap to compare.
        syntax_hash: The hash of its syntax tree, without docstrings.
    """

    content_hash: bytes
    syntax_hash: str


class SourceHash(NamedTuple):
    """The combined hash of a set of modules and their transitive imports.

    Attributes:
        hexdigest: The combined hash.
        third_party_packages: The installed packages that code outside scorbench imports.
        module_hashes: The hashes of each module as this process imported it, or else of its file.
    """

    hexdigest: str
    third_party_packages: set[str]
    module_hashes: dict[str, ModuleHash]


class _ParsedSource(NamedTuple):
    syntax_hash: str
    imported_names: set[str]


def hash_sources(module_names: Iterable[str], excluded_modules: Collection[str] = ()) -> SourceHash:
    """Return the hash of the modules in `module_names` and of their transitive imports.

    An import is followed within its top-level package, into scorbench and into the user's modules.
    A module that was edited after this process imported it contributes both versions.

    Args:
        module_names: The modules at which the traversal starts.
        excluded_modules: The modules that are neither hashed nor traversed.
    """
    syntax_hashes: dict[str, str] = {}
    module_hashes: dict[str, ModuleHash] = {}
    third_party_packages: set[str] = set()
    pending_names = list(module_names)
    while pending_names:
        name = pending_names.pop()
        if name in syntax_hashes or name in excluded_modules or name in FACADE_PACKAGES:
            continue
        path = find_source_file(name)
        if not path:
            continue
        file_source = path.read_bytes()
        imported_source = get_imported_source(name)
        if imported_source is None:
            imported_source = file_source
        is_package = path.name == "__init__.py"
        parsed_imported_source = _parse_source(imported_source, name, is_package)
        parsed_file_source = _parse_source(file_source, name, is_package)
        syntax_hashes[name] = parsed_file_source.syntax_hash
        if parsed_imported_source.syntax_hash != parsed_file_source.syntax_hash:
            syntax_hashes[name] += parsed_imported_source.syntax_hash
        module_hashes[name] = ModuleHash(
            _hash_content(imported_source), parsed_imported_source.syntax_hash
        )

        pending_names.append(name.rpartition(".")[0])  # The parent's __init__.py executes first.
        package = get_top_level_package(name)
        for imported_name in (
            parsed_imported_source.imported_names | parsed_file_source.imported_names
        ):
            dependency = _resolve_facade_import(imported_name)
            dependency_package = get_top_level_package(dependency)
            if dependency_package in (package, *PROJECT_PACKAGES) or is_user_module(dependency):
                pending_names.append(dependency)
            elif package not in PROJECT_PACKAGES:
                third_party_packages.add(dependency_package)
    third_party_packages -= sys.stdlib_module_names
    return SourceHash(hash_json(syntax_hashes), third_party_packages, module_hashes)


def matches_hash(source: bytes, module_name: str, module_hash: ModuleHash) -> bool:
    """Return whether `source` has `module_hash`, ignoring comments and formatting.

    Args:
        source: The content of a source file.
        module_name: The name of its module.
        module_hash: The expected hashes.
    """
    if _hash_content(source) == module_hash.content_hash:
        return True
    return _parse_source(source, module_name, False).syntax_hash == module_hash.syntax_hash


def is_user_module(module_name: str | None) -> bool:
    """Return whether `module_name` is a notebook, a script or other uninstalled user code.

    Args:
        module_name: The module's name, such as the `__module__` of a class.
    """
    if not module_name:
        return False
    if module_name == "__main__":
        return True
    if get_top_level_package(module_name) in PROJECT_PACKAGES:
        return False
    module_spec = _find_module_spec(module_name)
    return module_spec is not None and _is_user_source_file(module_spec.origin)


def find_source_file(module_name: str) -> Path | None:
    """Return the path of the `.py` file of `module_name`, or None, without importing it.

    Args:
        module_name: The module's dotted name.
    """
    module_spec = _find_module_spec(module_name)
    if module_spec and module_spec.origin and module_spec.origin.endswith(".py"):
        return Path(module_spec.origin)
    return None


def get_top_level_package(module_name: str) -> str:
    """Return the first component of the dotted `module_name`.

    Args:
        module_name: The module's dotted name.
    """
    return module_name.partition(".")[0]


@cache
def _hash_content(source: bytes) -> bytes:
    """Return the first 10 bytes of the SHA-256 of `source`.

    The hash is truncated, because each spec sent to a worker contains one for every module.
    """
    return bytes.fromhex(hash_bytes(source))[:10]


@cache
def _is_user_source_file(origin: str | None) -> bool:
    """Return whether `origin` is a `.py` file outside site-packages and the standard library.

    The result is cached, because each sweep checks every loaded module.
    """
    return origin is not None and origin.endswith(".py") and not is_installed(Path(origin))


def _resolve_facade_import(imported_name: str) -> str:
    """Return the defining module if `imported_name` is a facade's attribute, else the name."""
    package, _, attribute = imported_name.rpartition(".")
    if package not in FACADE_PACKAGES or find_source_file(imported_name):
        return imported_name
    return getattr(getattr(import_module(package), attribute, None), "__module__", package)


def _find_module_spec(module_name: str) -> ModuleSpec | None:
    """Return the spec of `module_name`, or None.

    Unlike `importlib.util.find_spec`, this does not import the module's parent packages.
    """
    if not module_name or module_name == "__main__":
        return None
    if imported_spec := getattr(sys.modules.get(module_name), "__spec__", None):
        return imported_spec
    if "." not in module_name:
        for finder in sys.meta_path:
            if module_spec := finder.find_spec(module_name, None):
                return module_spec
        return None
    parent_name, _, child_name = module_name.rpartition(".")
    directories = getattr(_find_module_spec(parent_name), "submodule_search_locations", None)
    return PathFinder.find_spec(child_name, list(directories)) if directories else None


@cache
def _parse_source(source: bytes, module_name: str, is_package: bool) -> _ParsedSource:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # The run that imports the file reports the error.
        return _ParsedSource(_hash_content(source).hex(), set())
    name_components = module_name.split(".")
    if is_package:
        name_components.append("__init__")
    may_import_dynamically = b"import_" in source
    imported_names: set[str] = set()
    for node in ast.walk(tree) if may_import_dynamically else _walk_statements(tree):
        match node:
            case ast.Import():
                imported_names.update(alias.name for alias in node.names)
            case ast.ImportFrom():
                anchor_components = name_components[: -node.level] if node.level else []
                origin = ".".join(filter(None, [*anchor_components, node.module]))
                imported_names.add(origin)
                imported_names.update(f"{origin}.{alias.name}" for alias in node.names)
            case ast.Call(callee, [ast.Constant(str(name)), *_]):
                if ast.unparse(callee).endswith(("import_module", "__import__")):
                    imported_names.add(name)
    return _ParsedSource(hash_json(_serialize_syntax_tree(tree)), imported_names)


def _walk_statements(node: ast.AST) -> Iterator[ast.AST]:
    """Yield `node` and its descendants, except the expressions, which are most of a tree."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _walk_statements(child)


def _serialize_syntax_tree(node: Any) -> Any:
    """Return `node` as nested lists and dicts, without docstrings.

    Empty fields are omitted, because each Python version adds some.
    """
    if isinstance(node, list):
        return [_serialize_syntax_tree(child) for child in node if not _is_docstring(child)]
    if not isinstance(node, ast.AST):
        return repr(node)
    field_values = {
        name: _serialize_syntax_tree(value)
        for name, value in ast.iter_fields(node)
        if value not in (None, [])
    }
    return [type(node).__name__, field_values]


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
