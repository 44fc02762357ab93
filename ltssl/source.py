"""A digest of a user's class or function, and of all the user's own code that it refers to.

Comments, docstrings and layout do not count. Nor do libraries, or the rest of the user's files.
"""

import ast
import hashlib
import importlib.util
import inspect
import json
import linecache
import symtable
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.machinery import ModuleSpec, PathFinder
from types import CodeType, ModuleType
from typing import Any

_DECLARATIONS = ("revision", "same_results")  # they describe the code, and are no part of it
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


class _Essence(ast.NodeTransformer):
    def visit_Expr(self, node: ast.Expr) -> ast.Expr | None:
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign) -> ast.AST | None:
        target = node.targets[0] if isinstance(node, ast.Assign) else node.target
        return None if ast.unparse(target).rpartition(".")[2] in _DECLARATIONS else node

    def visit_Nonlocal(self, node: ast.AST) -> None:
        return None

    visit_AnnAssign, visit_Pass = visit_Assign, visit_Nonlocal

    def generic_visit(self, node: Any) -> Any:
        node = super().generic_visit(node)
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]
        return node


class _File:
    """A module or a notebook's cell. `bound` has the statements that give each global name its value."""

    def __init__(self, path: str, spec: ModuleSpec | None) -> None:
        self.spec, self.tree = spec, ast.Module([], [])
        linecache.checkcache(path)
        with suppress(SyntaxError, ValueError):
            self.tree = _Essence().visit(ast.parse("".join(linecache.getlines(path))))
        self.bound: dict[str, list[Any]] = defaultdict(list)
        bindings = list(_bindings(self.tree))
        for name, node in bindings:
            self.bound[name].append(node)
        variables = {name for name, node in bindings if isinstance(node, ast.Assign | ast.AnnAssign)}
        for name, node in list(self._changes()):
            if name in variables:
                self.bound[name].append(node)

    def _changes(self) -> Iterator[tuple[str, ast.AST]]:
        """Statements that may fill a variable: `table.update(...)`, or a definition under a decorator."""
        for node, headers in _statements(self.tree):
            if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
                yield from ((name, part) for name in _names(call.func) for part in (node, *headers))
            for decorator in getattr(node, "decorator_list", ()):
                for name in _names(getattr(decorator, "func", decorator)):
                    own = (it for it in self.bound.get(name, ()) if isinstance(it, ast.FunctionDef))
                    yield from ((used, node) for used in {name}.union(*map(_names, own)))


_FILES: dict[str, _File] = {}


def _file(path: str, spec: ModuleSpec | None) -> _File:
    """Return a file as it was when its module was imported, since a later edit changes no running code."""
    if path not in _FILES or _FILES[path].spec is not spec:
        _FILES[path] = _File(path, spec)
    return _FILES[path]


_CONTENTS: dict[int, tuple[Any, str]] = {}


def _first_content(settings: Any) -> str:
    """Return the content as first seen, since the code may collect its results in a list or a dict."""
    if id(settings) not in _CONTENTS:
        _CONTENTS[id(settings)] = settings, ""  # held, so that nothing else gets its id
        with suppress(TypeError, ValueError):  # it holds more than plain values
            _CONTENTS[id(settings)] = settings, json.dumps(settings)
    return _CONTENTS[id(settings)][1]


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def _statements(
    node: ast.AST, headers: tuple[ast.AST, ...] = ()
) -> Iterator[tuple[ast.AST, tuple[ast.AST, ...]]]:
    """Yield a module's own statements, each with the conditions and ranges that it runs under."""
    yield node, headers
    if not isinstance(node, (*_DEFINITIONS, ast.expr)):
        headers += tuple(getattr(node, key) for key in ("test", "iter") if hasattr(node, key))
        for child in ast.iter_child_nodes(node):
            yield from _statements(child, headers)


def _bindings(tree: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    for node, headers in _statements(tree):
        names: set[str] = set()
        if isinstance(node, _DEFINITIONS):
            names = {node.name}
        elif isinstance(node, ast.Import | ast.ImportFrom):
            names, headers = {alias.asname or alias.name.partition(".")[0] for alias in node.names}, ()
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            names = names.union(*map(_names, node.targets if isinstance(node, ast.Assign) else [node.target]))
        yield from ((name, part) for name in names for part in (node, *headers))


def _globals(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from (symbol for symbol in table.get_symbols() if symbol.is_global() and symbol.is_referenced())
    for child in table.get_children():
        yield from _globals(child)


def _compiled(code: CodeType) -> Any:
    constants = [_compiled(c) if isinstance(c, CodeType) else c for c in code.co_consts]
    return (
        code.co_code,
        code.co_names,
        [sorted(map(repr, c)) if type(c) is frozenset else c for c in constants],
    )


class _Reader:
    """Collects in `parts` the text of everything that it reaches."""

    def __init__(self, package: str) -> None:
        self.package = package
        self.parts: set[str] = set()
        self.seen: set[Any] = set()
        self.spec = cache(_spec)

    def is_users(self, module: str) -> bool:
        if (top := module.partition(".")[0]) in ("ltssl", *sys.stdlib_module_names):
            return False
        spec = None if top == self.package else self.spec(top)
        places = [spec.origin or "", *(spec.submodule_search_locations or ())] if spec else []
        return not any("site-packages" in place or "dist-packages" in place for place in places)

    def value(self, value: Any, attributes: frozenset[str] = frozenset()) -> None:
        """An object: what was registered, or what a closure or another cell of a notebook holds."""
        if isinstance(value, partial):
            for part in (value.func, *value.args, *value.keywords.values()):
                self.value(part)
        elif isinstance(value, ModuleType):
            self.module(value.__name__, attributes, attributes)
        elif inspect.isclass(value) or inspect.isfunction(value):
            for one in getattr(value, "__mro__", [inspect.unwrap(value)]):
                if one not in self.seen and self.is_users(one.__module__ or ""):
                    self.seen.add(one)
                    self.definition(one)
        elif isinstance(value, int | float | str):
            self.parts.add(repr(value))
        elif isinstance(value, tuple | list | dict):
            self.parts.add(_first_content(value))

    def definition(self, one: Any) -> None:
        members = vars(one).values() if inspect.isclass(one) else [one]
        functions = [inspect.unwrap(member) for member in members if inspect.isfunction(member)]
        functions = [function for function in functions if function.__module__ == one.__module__]
        scope = (
            functions[0].__globals__
            if functions
            else getattr(sys.modules.get(one.__module__), "__dict__", {})
        )
        for cell in (cell for function in functions for cell in function.__closure__ or ()):
            with suppress(ValueError):  # the cell is still empty
                self.value(cell.cell_contents)
        for path in [*(function.__code__.co_filename for function in functions), scope.get("__file__") or ""]:
            file = _file(path, scope.get("__spec__"))
            nodes = [n for n in ast.walk(file.tree) if isinstance(n, _DEFINITIONS) and n.name == one.__name__]
            for node in nodes:
                self.statement(node, file, {} if "__file__" in scope else scope)
            if nodes:
                return
        self.parts |= {repr(_compiled(function.__code__)) for function in functions}  # typed at a prompt

    def statement(self, node: ast.AST, file: _File, cells: dict[str, Any]) -> None:
        if node in self.seen:
            return
        self.seen.add(node)
        self.parts.add(text := ast.unparse(node))
        attributes = frozenset(part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute))
        for part in ast.walk(node):
            if isinstance(part, ast.Import | ast.ImportFrom):
                self.imported(part, None, file, attributes)
        for symbol in _globals(symtable.symtable(text, "", "exec")):
            if not self.name(symbol.get_name(), file, attributes, cells) and not symbol.is_declared_global():
                self.value(cells.get(symbol.get_name()), attributes)

    def name(self, name: str, file: _File, attributes: frozenset[str], cells: dict[str, Any]) -> bool:
        """Whether `file` defines it."""
        if (name, file, attributes) not in self.seen:
            self.seen.add((name, file, attributes))
            for node in file.bound.get(name) or file.bound.get("*", []):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self.imported(node, name, file, attributes)
                else:
                    self.statement(node, file, cells)
        return name in file.bound

    def imported(self, node: Any, name: str | None, file: _File, attributes: frozenset[str]) -> None:
        """What an import binds to `name`, or to any name."""
        origin = ""
        if isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                relative = "." * node.level + (node.module or "")
                origin = importlib.util.resolve_name(relative, file.spec.parent if file.spec else None)
        for alias in node.names:
            if alias.name == "*":
                self.module(origin, frozenset([name or ""]), attributes)
            elif name in (None, alias.asname or alias.name.partition(".")[0]):
                dotted = f"{origin}.{alias.name}".lstrip(".")
                self.parts.add(f"{alias.asname or alias.name} is {dotted}")
                self.module(origin, frozenset([alias.name]), attributes)
                self.module(dotted, attributes, attributes)

    def module(self, module: str, names: frozenset[str], attributes: frozenset[str]) -> None:
        if module and self.is_users(module) and (spec := self.spec(module)):
            for name in names:
                self.name(name, _file(spec.origin or "", spec), attributes, {})


def _spec(module: str) -> ModuleSpec | None:
    """Where `module` is or would be imported from. Nothing is imported."""
    if module in sys.modules:
        return getattr(sys.modules[module], "__spec__", None)
    if not (parent := module.rpartition(".")[0]):
        return importlib.util.find_spec(module) if module else None
    folders = getattr(_spec(parent), "submodule_search_locations", None)
    return PathFinder.find_spec(module, list(folders)) if folders else None


def code_digest(entry: Any) -> int:
    """A number of eight digits."""
    reader = _Reader(str(getattr(getattr(entry, "func", entry), "__module__", "")).partition(".")[0])
    reader.value(entry)
    found = hashlib.sha256("\0".join(sorted(reader.parts)).encode(errors="replace"))
    return 10**7 + int(found.hexdigest(), 16) % (9 * 10**7)


def remember(entry: Any, path: str) -> None:
    """Read the source of `entry` while the file at `path` registers it, before anyone can edit it."""
    _FILES.pop(path, None)
    code_digest(entry)
