"""The installed packages that add components, through the entry-point group `ltssl`."""

import sys
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any


@cache
def entry_points() -> list[metadata.EntryPoint]:
    """List the group's entries. Each names a module that registers components when it is imported."""
    return sorted(metadata.entry_points(group="ltssl"), key=lambda point: point.value)


def package_of(point: metadata.EntryPoint) -> dict[str, str]:
    return {"package": point.dist.name, "version": point.dist.version} if point.dist else {}


def origin_of(entry: Any, point: metadata.EntryPoint | None) -> dict[str, str]:
    """Say where an outside component comes from: its `package` and `version`, and what to `import` if no
    entry point registers it. A link in its attribute `paper` is kept too."""
    found = {"paper": paper} if isinstance(paper := vars(entry).get("paper"), str) else {}
    name = getattr(getattr(entry, "func", entry), "__module__", "__main__")
    top = name.partition(".")[0]
    if point := point or next((one for one in entry_points() if one.module == name), None):
        return found | package_of(point)
    file = Path(getattr(sys.modules.get(name), "__file__", None) or "/")
    if packages := metadata.packages_distributions().get(top):
        found |= {"package": packages[0], "version": metadata.version(packages[0])}
    elif name == top != "__main__" and file.stem == name and file.is_relative_to(Path.cwd()):
        name = str(file.relative_to(Path.cwd()))
    return found if name == "__main__" else found | {"import": name}
