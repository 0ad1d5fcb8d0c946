"""A Markdown table of our figures beside others, printed as its rows arrive."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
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


class Row(NamedTuple):
    """The figures of one input. Those of the last comparisons may be missing."""

    pairs: Sequence[Pair]
    split: Mapping[str, float] | None = None  # Where its instructions go.


class Columns:
    """Prints the head of a table, and then its lines."""

    def __init__(self, first: str, titles: Sequence[str]) -> None:
        self._widths = [max(len(title), 5 if title == "ratio" else 10) for title in titles]
        self.print(first, titles)
        self.print("-" * NAME_WIDTH, ["-" * (width - 1) + ":" for width in self._widths])

    def print(self, name: str, cells: Sequence[str]) -> None:
        padded = (cell.rjust(width) for cell, width in zip(cells, self._widths, strict=True))
        print(f"| {name:{NAME_WIDTH}} | {' | '.join(padded)} |", flush=True)


class Table:
    def __init__(self, comparisons: Sequence[Comparison]) -> None:
        self._comparisons = comparisons
        titles = [title for c in comparisons for title in (c.title, c.reference, c.ratio)]
        self._columns = Columns("input", titles)
        self._ratios: dict[int, list[float]] = defaultdict(list)
        self._splits: list[tuple[str, Mapping[str, float]]] = []

    def row(self, name: str, row: Row) -> None:
        if row.split:
            self._splits.append((name, row.split))
        cells = []
        for index, (comparison, pair) in enumerate(zip_longest(self._comparisons, row.pairs)):
            if pair and min(pair) > 0:
                self._ratios[index].append(pair[0] / pair[1])
                cells += [format(figure, comparison.format) for figure in pair]
                cells.append(f"{pair[0] / pair[1]:.3f}")
            else:
                cells += ["", "", ""]
        self._columns.print(name, cells)

    def end_group(self, name: str) -> None:
        """Prints the geometric means of the rows since the last group."""
        cells = []
        for index in range(len(self._comparisons)):
            ratios = self._ratios.pop(index, None)
            cells += ["", "", f"{geometric_mean(ratios):.3f}" if ratios else ""]
        self._columns.print(f"**{name}, geomean**", cells)

    def print_splits(self) -> None:
        """Prints a second table, if any row has said where its instructions go."""
        if self._splits:
            print()
            columns = Columns("our M instructions", list(self._splits[0][1]))
            for name, split in self._splits:
                columns.print(name, [f"{max(part, 0):,.1f}" for part in split.values()])
