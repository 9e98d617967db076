"""The plots: held-out loss against seconds, and time per tree against memory."""

from pathlib import Path

from .results import Curve
from .settings import MB


def plot_loss_against_seconds(path: Path, panels: dict[str, list[Curve]]) -> None:
    """A panel for each workload. A dot marks where a trainer reaches the dotted loss."""
    from matplotlib.figure import Figure

    columns = min(2, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(5.2 * columns, 3.6 * rows), layout="constrained")
    colors: dict[str, str] = {}
    for place, (title, curves) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, place)
        goal = curves[0].goal
        for curve in curves:
            color = colors.setdefault(curve.name, f"C{len(colors)}")
            width = 2.5 if curve.budget else 1.2
            axes.plot(*zip(*curve.points, strict=True), color=color, lw=width, label=curve.name)
            if curve.reached:
                axes.plot(curve.seconds, goal, "o", color=color)
        axes.axhline(goal, color="gray", linestyle=":")
        # The first rounds' losses would flatten the part that matters.
        losses = [loss for _, loss in curves[0].points]
        top = max(losses[min(2, len(losses) - 1)], goal * 1.01)
        axes.set_ylim(min(losses) - (top - min(losses)) / 10, top)
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set(xlabel="seconds of training", ylabel="held-out loss", title=title)
        axes.grid(alpha=0.3)
        axes.legend(fontsize="small")
    figure.savefig(path, dpi=100)


def plot_time_against_memory(
    path: Path, title: str, curves: dict[str, dict[int, float]], resident: dict[str, float]
) -> None:
    """Curves map bytes to seconds. A trainer's all-resident time is a dotted line."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        sizes = sorted(curve)
        (line,) = axes.plot([size / MB for size in sizes], [curve[size] for size in sizes], "o-")
        line.set_label(name)
        if name in resident:
            axes.axhline(resident[name], color=line.get_color(), linestyle=":")
    axes.set_xscale("log")
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    axes.set_ylim(bottom=0)
    axes.set(xlabel="memory, MB (dotted: all resident)", ylabel="seconds a tree", title=title)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)
