"""The images of a stored evaluation, found again for its page."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ltssl.config import data_section
from ltssl.data import ImageSet, Splits
from ltssl.data.loading import load_splits
from ltssl.data.streaming.streamed_set import UnreadableImage
from ltssl.data.thumbnails import data_url, thumbnail
from ltssl.engine.view_sheet import draw_views
from ltssl.errors import UserError
from ltssl.formats.index import home_of
from ltssl.leaderboard.by_class import Scored
from ltssl.logs import warn_once
from ltssl.runs.images import images_of_run
from ltssl.runs.run_folder import RunFolder

_SMALL, _LARGE = 64, 128  # px of a class's example, and of a mistake
_EXAMPLES = 1200  # in the table of classes, which keeps the page under 10 MB


class Pictures:
    """Gives each picture as a data URL, or as an empty string if its image is gone or unreadable."""

    def __init__(self, scored: Scored, root: Path | None = None) -> None:
        """Load the images that `scored` was measured on, from `root` if they have moved."""
        record = scored.record
        target = "target" in record["evaluator"]
        if target and scored.section is None:
            raise UserError(f"{scored.file} does not say where its images are. Evaluate again.")
        section = data_section(scored.section or record["config"]["data"], root)
        self.scored, self.trained = scored, bool(record["config"]["epochs"]) and not target
        folder = RunFolder(home_of(scored.file))
        stored = record if self.trained else None
        self.splits: Splits = images_of_run(section, stored, folder, load_splits, reopening=True)
        if set(self.splits.class_names).isdisjoint(scored.names):
            raise UserError(f"{section.get('root')} has none of the classes that were scored.")
        test = self.splits.test
        self.unchanged = bool(test and test.fingerprint() == scored.data["fingerprints"]["test"])

    @cached_property
    def _files(self) -> dict[str, tuple[ImageSet, int]]:
        splits = self.splits
        parts = filter(None, [splits.labelled, splits.probe, splits.validation, splits.test])
        return {name: (part, row) for part in parts for row, name in enumerate(part.names())}

    def tested(self, place: int) -> str:
        """Return the image at one place of the predictions."""
        predictions, test = self.scored.predictions, self.splits.test
        assert predictions is not None
        if predictions.names is not None:
            found = self._files.get(predictions.names[place])
            return _picture(*found, _LARGE) if found else ""
        if test and self.unchanged and len(test) == len(predictions.rows):
            return _picture(test, int(predictions.rows[place]), _LARGE)
        return ""

    def examples(self, name: str, large: bool = False) -> list[str]:
        """Return some images of a class: training images, or test images if it has none."""
        if name not in self.splits.class_names:
            return []
        count = 3 if large else min(max(_EXAMPLES // len(self.scored.names), 1), 4)
        for part in filter(None, [self.splits.labelled, self.splits.test]):
            if len(rows := np.flatnonzero(part.labels == self.splits.class_names.index(name))):
                some = np.random.default_rng(0).permutation(rows)[:count].tolist()
                return [url for row in some if (url := _picture(part, row, _LARGE if large else _SMALL))]
        return []

    def views(self) -> str:
        """Return the sheet of the run's views, if it trained on these images."""
        if not self.trained:
            return ""
        try:
            return drawn(lambda path: draw_views(self.scored.record["config"], self.splits, path), "jpeg")
        except UserError as error:
            warn_once(f"The page has no views. {error}")
            return ""


def drawn(draw: Callable[[Path], None], kind: str) -> str:
    """Return the data URL of the figure that `draw` saves."""
    with TemporaryDirectory() as folder:
        draw(path := Path(folder, f"figure.{kind}"))
        return data_url(path.read_bytes(), kind)


def _picture(images: ImageSet, row: int, side: int) -> str:
    try:
        return thumbnail(images, row, side)
    except UnreadableImage as error:
        warn_once(str(error))
        return ""
