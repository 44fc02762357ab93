"""Which run without plug-ins a plug-in's improvement is measured against."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ltssl.formats.nested import canonical
from ltssl.leaderboard.names import in_words

Recipe = dict[str, Any]


def family(recipe: Recipe) -> str:
    """Equal for recipes that differ only in plug-ins, their pool, schedule and revisions."""
    return canonical(
        {
            key: value
            for key, value in recipe.items()
            if key not in ("plugins", "pool", "schedule", "revisions")
        }
    )


def schedule_changes(recipe: Recipe, base: Recipe) -> list[str]:
    ours, theirs = ({"schedule": each.get("schedule")} for each in (recipe, base))
    return in_words(ours, theirs, "in the run", "in its base")


def pairs(recipes: Mapping[str, Recipe]) -> Iterator[tuple[str, str]]:
    """(recipe, base) hashes within one protocol. The base's schedule is the same, or else the nearest."""
    bases = defaultdict(list)
    for key, recipe in recipes.items():
        if not recipe["plugins"]:
            bases[family(recipe)].append(key)
    for key, recipe in recipes.items():
        if not recipe["plugins"]:
            continue
        distances = {
            base: len(schedule_changes(recipe, recipes[base]))
            for base in bases[family(recipe)]
            if recipes[base]["revisions"].items() <= recipe["revisions"].items()
        }
        nearest = min(distances.values(), default=0)
        yield from ((key, base) for base, distance in distances.items() if distance == nearest)
