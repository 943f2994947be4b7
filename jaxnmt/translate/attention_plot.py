"""A picture of where each translated word looked."""

import logging
from pathlib import Path

from jaxnmt.errors import UserError
from jaxnmt.runtime import plots
from jaxnmt.storage.files import open_output
from jaxnmt.translate.alignment import Alignment

log = logging.getLogger(__name__)

MAX_SENTENCES, MAX_WORDS, MAX_LETTERS = 12, 60, 24
_CELL, _MARGIN = 0.3, 2.2  # Inches.


class AttentionPlot:
    """Draws the first sentences that it is given, one under another."""

    def __init__(self, path: Path) -> None:
        self._path, self._kind = path, path.suffix.lower().removeprefix(".")
        self._panels: dict[int, Alignment] = {}
        if self._kind not in plots.FORMATS:
            raise UserError(f"--attention-plot is {path}; end it in .png, .svg or .pdf.")

    def add(self, line: int, alignment: Alignment | None) -> None:
        """Keeps a line's alignment, cut to fit the plot, unless it is empty or the plot is full."""
        if alignment and alignment.target and len(self._panels) < MAX_SENTENCES:
            source, target = (
                [word[:MAX_LETTERS] for word in side[:MAX_WORDS]] for side in alignment[:2]
            )
            weights = alignment.weights[:MAX_WORDS, :MAX_WORDS]
            self._panels[line] = Alignment(source, target, weights)

    def save(self) -> None:
        """Draws a heat map of each alignment and writes the file, or warns if there are none."""
        if not self._panels:
            log.warning("Nothing was translated, so %s is not drawn.", self._path)
            return
        rows = [len(each.target) for each in self._panels.values()]
        width = _CELL * max(len(each.source) for each in self._panels.values()) + _MARGIN
        with plots.new_figure(width, _CELL * sum(rows) + _MARGIN * 0.7 * len(rows)) as figure:
            panels = figure.subplots(len(rows), squeeze=False, height_ratios=rows)[:, 0]
            for axes, (line, each) in zip(panels, self._panels.items(), strict=True):
                axes.imshow(each.weights, cmap="Blues", vmin=0, vmax=1)
                axes.set_xticks(range(len(each.source)), each.source, rotation=45, ha="right")
                axes.set_yticks(range(len(each.target)), each.target)
                axes.set_title(f"Line {line}", loc="left")
            picture = plots.render(figure, self._kind)
        with open_output(self._path) as stream:
            stream.write(picture)
