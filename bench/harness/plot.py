"""The plot of time per tree against memory."""

from pathlib import Path

from .settings import MB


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
