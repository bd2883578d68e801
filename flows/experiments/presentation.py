"""An experiment's figures as JSON, a Markdown table and a plot, each beside the paper's."""

import io
import json
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure

from flows.experiments.design import Cell, Experiment, Timing
from storage import files

FORMAT = 1
Measured = dict[tuple[str, str], tuple[Cell, list[float]]]


def write(
    stem: str, experiment: Experiment, figures: Sequence[list[float]], changes: Sequence[str]
) -> str:
    """Write `stem` with .json, .md and .png; return the Markdown."""
    measured = {(c.row, c.column): (c, f) for c, f in zip(experiment.cells, figures, strict=True)}
    cells = [
        {
            "row": row,
            "column": column,
            "paper": cell.paper,
            "trials": trials,
            "run": cell.setup.folder,
        }
        for (row, column), (cell, trials) in measured.items()
    ]
    record = {"format": FORMAT, "title": experiment.title, "changes": changes, "cells": cells}
    files.write(f"{stem}.json", json.dumps(record, indent=1).encode())
    files.write(f"{stem}.png", _plot(experiment, measured))
    files.write(f"{stem}.md", (text := _markdown(experiment, measured, changes)).encode())
    return text


def _axes_of(measured: Measured) -> tuple[list[str], list[str]]:
    return list(dict.fromkeys(r for r, _ in measured)), list(dict.fromkeys(c for _, c in measured))


def _markdown(experiment: Experiment, measured: Measured, changes: Sequence[str]) -> str:
    rows, columns = _axes_of(measured)
    counts = sorted({len(trials) for _, trials in measured.values() if trials}, reverse=True)
    timed = all(cell.measure in get_args(Timing) for cell, _ in measured.values())
    marks = {count: "†" * rank for rank, count in enumerate(counts)}

    def text(cell: Cell, trials: list[float]) -> str:
        if not trials:
            ours = "not run"
        elif cell.less:
            ours = ", ".join(f"{gain:+.1f}" for gain in trials)
        elif cell.over:
            ours = f"{np.mean(trials):+.1f}"
        else:
            spread = f" ± {np.std(trials):.1f}" * (len(trials) > 1)
            ours = f"{np.mean(trials):.1f}{spread}{marks[len(trials)]}"
        return (
            ours
            if cell.paper is None
            else f"{ours} ({cell.paper:{'+' * bool(cell.less or cell.over)}.1f})"
        )

    notes = [experiment.note]
    notes += [f"{mark} {n} trial{'s' * (n > 1)}.".strip() for n, mark in marks.items() if not timed]
    notes += ["The paper's figure is in brackets."] * any(c.paper for c, _ in measured.values())
    notes += [f"Changed for every cell: `{' '.join(changes)}`."] * bool(changes)
    table = [[experiment.rows, *columns], ["---"] * (len(columns) + 1)]
    table += [[row, *(text(*measured[row, column]) for column in columns)] for row in rows]
    lines = [f"### {experiment.title}", "", " ".join(filter(None, notes)), ""]
    return "\n".join(lines + [f"| {' | '.join(line)} |" for line in table]) + "\n"


def _plot(experiment: Experiment, measured: Measured) -> bytes:
    rows, columns = _axes_of(measured)
    panels = 1 if experiment.plot == "grid" else len(columns)
    figure = Figure(figsize=(2.5 + 3.2 * panels, 3.8), layout="constrained")
    figure.suptitle(experiment.title)
    axes = figure.subplots(1, panels, squeeze=False, sharey=experiment.plot != "lines")[0]
    if experiment.plot == "grid":
        _draw_grid(axes[0], measured, experiment.rows)
    else:
        for panel, column in zip(axes, columns, strict=True):
            _draw_panel(panel, experiment, [measured[row, column] for row in rows])
            panel.set_title(column, fontsize=10)
        axes[0].legend(fontsize=8)
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=110)
    return content.getvalue()


def _mean(trials: list[float]) -> float:
    return float(np.mean(trials)) if trials else np.nan


def _draw_panel(panel: Any, experiment: Experiment, cells: list[tuple[Cell, list[float]]]) -> None:
    names, places = [cell.row for cell, _ in cells], np.arange(len(cells))
    means = [_mean(trials) for _, trials in cells]
    spreads = [np.std(trials) if trials else np.nan for _, trials in cells]
    paper = [np.nan if cell.paper is None else cell.paper for cell, _ in cells]
    theirs = {"color": "#c2410c", "label": None if np.isnan(paper).all() else "paper"}
    if experiment.plot == "lines":
        panel.errorbar(places, means, spreads, marker="o", label="hbow")
        panel.plot(places, paper, "D", **theirs)
        panel.set(xticks=places, xticklabels=names, xlabel=experiment.rows, ylabel="accuracy, %")
        return
    if experiment.plot == "trials":
        points = [(gain, i) for i, (_, trials) in enumerate(cells) for gain in trials]
        panel.plot(*np.reshape(points, (-1, 2)).T, "o", alpha=0.7, label="hbow, a trial")
        panel.axvline(0, color="grey", linewidth=0.8)
    else:
        panel.errorbar(means, places, xerr=spreads, fmt="o", label="hbow")
    panel.plot(paper, places, "D", **theirs)
    unit = "points gained" if experiment.plot == "trials" else experiment.unit
    panel.set(yticks=places, yticklabels=names, ylim=(len(cells) - 0.5, -0.5), xlabel=unit)
    panel.grid(axis="y", alpha=0.3)


def _draw_grid(panel: Any, measured: Measured, row_title: str) -> None:
    rows, columns = _axes_of(measured)
    means = np.array([[_mean(measured[row, column][1]) for column in columns] for row in rows])
    panel.imshow(means, cmap="Blues", alpha=0.6, aspect="auto")
    for (y, x), mean in np.ndenumerate(means):
        panel.text(x, y, "not run" if np.isnan(mean) else f"{mean:.1f}", ha="center")
    panel.set_xticks(range(len(columns)), columns, fontsize=8)
    panel.set(yticks=range(len(rows)), yticklabels=rows, ylabel=row_title)
