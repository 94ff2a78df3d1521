"""A digest of the code that a custom metric depends on, found by reading its file and never by running it."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from meetmix_assets.core.errors import MeetMixError, suggest
from meetmix_assets.core.hashing import digest, path_digest
from meetmix_assets.formats.text import read_bytes

MAX_SOURCE_MB = 1

# Code that uses one of these can call a function without naming it, so then every function in the file counts.
_INDIRECT_LOOKUPS = {"globals", "locals", "vars", "eval", "exec", "modules", "__globals__", "__dict__"}


def function_digest(file: Path, name: str) -> str:
    """Return a digest of the function, whatever it uses in its file, and the modules it imports from that folder.

    Comments, formatting and the file's unrelated functions do not count, so several metrics can share a file.
    """
    require_function(file, name)
    used = ast.Module(_statements_used_by(name, _parse(file)), [])
    imported: dict[Path, str] = {}
    _add_imported_files(used, file.parent, imported)
    return digest([name, ast.unparse(used), sorted(imported.values())])


def require_function(file: Path, name: str) -> None:
    tree = _parse(file)
    if _defined_names(tree).isdisjoint({name, "*"}):
        functions = [node.name for node in tree.body if isinstance(node, ast.FunctionDef)]
        raise MeetMixError(f"{file} has no function '{name}'. {suggest(name, functions)}")


def _parse(file: Path) -> ast.Module:
    try:
        return _parse_source(read_bytes(file, MAX_SOURCE_MB))
    except (SyntaxError, ValueError, RecursionError) as error:
        raise MeetMixError(f"{file} is not valid Python: {error}.".replace("<unknown>, ", "")) from None


@lru_cache(maxsize=64)
def _parse_source(source: bytes) -> ast.Module:
    return ast.parse(source)


def _defined_names(tree: ast.Module) -> set[str]:
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.add(node.id)
    return names


def _statements_used_by(name: str, tree: ast.Module) -> list[ast.stmt]:
    """Every top-level statement, except the plain functions that `name` cannot reach."""
    # A decorator can register its function somewhere, so a decorated function always counts.
    unused = [node for node in tree.body if isinstance(node, ast.FunctionDef) and not node.decorator_list]
    while True:
        used = [node for node in tree.body if node not in unused]
        mentioned = {name, *(word for node in used for word in _words_in(node))}
        if mentioned & _INDIRECT_LOOKUPS:
            return tree.body
        if not any(node.name in mentioned for node in unused):
            return used
        unused = [node for node in unused if node.name not in mentioned]


def _words_in(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute):
            yield node.attr
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def _add_imported_files(tree: ast.Module, folder: Path, digests: dict[Path, str]) -> None:
    """Add each module in `folder` that the code imports, directly or not. A package counts as a whole."""
    for node in ast.walk(tree):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules = [node.module]
        for top in (module.partition(".")[0] for module in modules):
            for file in (folder / f"{top}.py", *(folder / top).rglob("*.py")):
                if file.is_file() and file not in digests:
                    digests[file] = f"{file.relative_to(folder).as_posix()} {path_digest(file)}"
                    _add_imported_files(_parse(file), folder, digests)
