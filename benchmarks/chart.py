"""Drawing the ratios as bars."""

from matplotlib import rc_context
from matplotlib.figure import Figure

WIN, LOSS = "#2a7f62", "#c4552d"


def draw(ratios, path):
    """Write a chart with a bar for each label, from 1 to its ratio."""
    figure = Figure(figsize=(8.5, 0.9 + 0.26 * len(ratios)), layout="constrained")
    axes, values = figure.subplots(), list(ratios.values())
    colours = [WIN if ratio <= 1 else LOSS for ratio in values]
    bars = axes.barh(list(ratios), [ratio - 1 for ratio in values], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in values], padding=3, fontsize=9)
    axes.set(xscale="log", xlim=(min(*values, 1) / 1.4, max(*values, 1) * 1.3))
    axes.set(xlabel="our time or memory over the peer's")
    ticks = [2**n for n in range(-5, 6) if axes.get_xlim()[0] < 2**n < axes.get_xlim()[1]]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.axvline(1, color="0.2", linewidth=0.8)
    axes.margins(y=0.01)
    axes.invert_yaxis()
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.tick_params(left=False, labelsize=9)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        figure.savefig(path, metadata={"Date": None} if str(path).endswith(".svg") else None)
