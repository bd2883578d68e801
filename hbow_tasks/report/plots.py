"""An experiment's figures as a PNG plot, each beside the paper's."""

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

Point = tuple[list[float], float | None]  # each trial's figure, and the paper's


def experiment_plot(
    points: Mapping[tuple[str, str], Point], style: str, title: str, row_title: str, unit: str
) -> bytes:
    """`points` go by row and column. The style is "bars", "lines", "trials" or "grid"."""
    rows, columns = (list(dict.fromkeys(names)) for names in zip(*points, strict=True))
    panels = 1 if style == "grid" else len(columns)
    figure = Figure(figsize=(2.5 + 3.2 * panels, 3.8), layout="constrained")
    figure.suptitle(title)
    axes = figure.subplots(1, panels, squeeze=False, sharey=style != "lines")[0]
    if style == "grid":
        means = np.array([[np.mean(points[r, c][0] or np.nan) for c in columns] for r in rows])
        axes[0].imshow(means, cmap="Blues", alpha=0.6, aspect="auto")
        for (y, x), mean in np.ndenumerate(means):
            axes[0].text(x, y, "not run" if np.isnan(mean) else f"{mean:.1f}", ha="center")
        axes[0].set_xticks(range(len(columns)), columns, fontsize=8)
        axes[0].set(yticks=range(len(rows)), yticklabels=rows, ylabel=row_title)
    else:
        for panel, column in zip(axes, columns, strict=True):
            _draw(panel, {row: points[row, column] for row in rows}, style, row_title, unit)
            panel.set_title(column, fontsize=10)
        axes[0].legend(fontsize=8)
    figure.savefig(content := io.BytesIO(), format="png", dpi=110)
    return content.getvalue()


def _draw(panel: Any, points: Mapping[str, Point], style: str, row_title: str, unit: str) -> None:
    names, places, trials = list(points), range(len(points)), [own for own, _ in points.values()]
    means, spreads = ([f(own or np.nan) for own in trials] for f in (np.mean, np.std))
    paper = np.array([figure for _, figure in points.values()], float)
    theirs = {"color": "#c2410c", "label": None if np.isnan(paper).all() else "paper"}
    if style == "lines":
        panel.errorbar(places, means, spreads, marker="o", label="hbow")
        panel.plot(places, paper, "D", **theirs)
        panel.set(xticks=places, xticklabels=names, xlabel=row_title, ylabel=unit)
        return
    if style == "trials":
        gains, unit = [(gain, i) for i in places for gain in trials[i]], "points gained"
        panel.plot(*np.reshape(gains, (-1, 2)).T, "o", alpha=0.7, label="hbow, a trial")
        panel.axvline(0, color="grey", linewidth=0.8)
    else:
        panel.errorbar(means, places, xerr=spreads, fmt="o", label="hbow")
    panel.plot(paper, places, "D", **theirs)
    panel.set(yticks=places, yticklabels=names, ylim=(len(names) - 0.5, -0.5), xlabel=unit)
    panel.grid(axis="y", alpha=0.3)
