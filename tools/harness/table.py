"""A Markdown table of our figures beside others, printed as its rows arrive."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

NAME_WIDTH = 26


class Comparison(NamedTuple):
    """Three columns: a figure, the one that it is judged by, and their ratio."""

    title: str
    reference: str
    format: str
    ratio: str = "ratio"


Pair = tuple[float, float] | None


class Table:
    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._comparisons = comparisons
        titles = [title for c in comparisons for title in (c.title, c.reference, c.ratio)]
        self._widths = [max(len(title), 5 if title == "ratio" else 10) for title in titles]
        self._ratios: dict[int, list[float]] = defaultdict(list)
        self._print("input", titles)
        self._print("-" * NAME_WIDTH, ["-" * (width - 1) + ":" for width in self._widths])

    def _print(self, name: str, cells: Sequence[str]) -> None:
        padded = (cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True))
        print(f"| {name:{NAME_WIDTH}} | {' | '.join(padded)} |", flush=True)

    def row(self, name: str, pairs: Sequence[Pair]) -> None:
        cells = []
        for index, (comparison, pair) in enumerate(zip(self._comparisons, pairs, strict=True)):
            if pair and min(pair) > 0:
                self._ratios[index].append(pair[0] / pair[1])
                cells += [format(figure, comparison.format) for figure in pair]
                cells.append(f"{pair[0] / pair[1]:.3f}")
            else:
                cells += ["", "", ""]
        self._print(name, cells)

    def end_group(self, name: str) -> None:
        """Prints the geometric means of the rows since the last group."""
        cells = []
        for index in range(len(self._comparisons)):
            ratios = self._ratios.pop(index, None)
            cells += ["", "", f"{geometric_mean(ratios):.3f}" if ratios else ""]
        self._print(f"**{name}, geomean**", cells)
