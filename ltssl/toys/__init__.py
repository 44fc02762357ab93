"""The two papers' toy studies. Each takes a folder and seeds, draws a figure and returns a table."""

from collections.abc import Callable

from ltssl.toys import embedding, linear

STUDIES: dict[str, Callable[..., str]] = {
    "embedding": embedding.study,
    "linear": linear.study,
}
