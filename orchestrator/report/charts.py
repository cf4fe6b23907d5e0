"""Draws small charts with matplotlib: as SVG to put inside the page, or as a PDF with its data.

Each mark carries a class and a tooltip. Its colour comes from the page's style sheet, so dark mode needs no second
drawing.
"""

import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
from markupsafe import Markup
from matplotlib import ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis as DrawnAxis
from matplotlib.figure import Figure

Point = tuple[float, float]
_WIDTH = 350  # pixels: a phone shows it at its full size, and a paper in one column
_LONGEST_LABEL = 44
_NOTE_SIZE, _NOTE_CHARACTERS_A_LINE = 8, 78
_LABEL_SIZE = 11
_ROW_BELOW, _ROW_ABOVE = 0.25, 0.15  # how far a vertical line reaches from a row. The row's name is above that
_PIXELS_AN_INCH = 72  # so that a point is a pixel
_INK = "#010101"  # a placeholder, which becomes `currentColor` in the page
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "orch",
    "text.parse_math": False,  # names may hold dollar signs
    "font.size": 12,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "font.sans-serif": ["DejaVu Sans"],  # which matplotlib ships, to measure the labels with
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color", "grid.color"), _INK),
    **dict.fromkeys((f"axes.spines.{side}" for side in ("left", "right", "top", "bottom")), False),
    **dict.fromkeys((f"{axis}tick.{kind}.size" for axis in "xy" for kind in ("major", "minor")), 0),
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.15,
}
# A PDF has no style sheet, so the colours of report.css are repeated here, by a mark's style.
_PRINTED_INK = "#59636e"
_PRINTED_COLOURS = {
    **dict.fromkeys(("winner", "best-known"), "#cc5500"),
    **dict.fromkeys(("mean", "rerun", "band", "front"), "#1f66b8"),
    **dict.fromkeys(("final", "paper"), "#187a55"),
    "tokens": "#1c2128",
}
_HOLLOW = ("pruned", "seed")
_MARKERS = {"tokens": "D"}
_DASHES = {"pruned": "--", "best-known": ":"}  # so that lines can be told apart without their colours
_THICK = ("winner", "mean", "paper", "best-known", "front")


@dataclass(frozen=True)
class Axis:
    title: str
    log: bool = False
    whole: bool = False  # whether only whole numbers get ticks
    categories: Sequence[str] = ()  # category `n` lies at `n`
    most_labels: int | None = None
    covers: Sequence[float] = ()  # values to show, whether or not a mark has them


@dataclass(frozen=True)
class _Mark:
    kind: str  # line, rule, area or dot
    style: str  # its class in report.css
    tip: str  # its tooltip
    points: Sequence[Point]
    radius: float = 0.0
    label: str = ""  # written beside a dot

    @property
    def shape(self) -> str:
        """Its second class in report.css."""
        return "line" if self.kind == "rule" else self.kind


class Chart:
    """A chart to which marks are added. `legend` says what each style of mark stands for."""

    def __init__(
        self, title: str, x: Axis, y: Axis, legend: Mapping[str, str] | None = None, height: int = 240
    ) -> None:
        self.title = title
        self.notes: list[str] = []  # printed under the PDF, which leaves the page and its notes behind
        self._x, self._y = x, y
        self._legend = legend or {}
        self._height = height
        self._marks: list[_Mark] = []

    @property
    def legend(self) -> dict[str, tuple[str, str]]:
        """For each style that is drawn, its name and its kind of mark."""
        kinds = {mark.style: mark.shape for mark in self._marks}
        return {style: (name, kinds[style]) for style, name in self._legend.items() if style in kinds}

    def line(self, points: Sequence[Point], style: str, tip: str = "") -> None:
        if len(points) == 1:
            self.dot(points[0], style, tip, radius=2)
        elif points:
            self._marks.append(_Mark("line", style, tip, points))

    def band(self, lower: Sequence[Point], upper: Sequence[Point]) -> None:
        self._marks.append(_Mark("area", "band", "", [*lower, *reversed(upper)]))

    def dot(self, point: Point, style: str, tip: str = "", radius: float = 3.5, label: str = "") -> None:
        self._marks.append(_Mark("dot", style, tip, [point], radius, label))

    def rule(self, value: float, style: str, tip: str) -> None:
        """Add a vertical line across the rows of a chart whose y axis has categories."""
        self._marks.append(_Mark("rule", style, tip, [(value, -0.5), (value, len(self._y.categories) - 0.5)]))

    def svg(self) -> Markup:
        drawn = io.StringIO()
        with self._figure(lambda _: _INK) as (figure, _):
            figure.savefig(drawn, format="svg", transparent=True)
        return self._for_the_page(drawn.getvalue())

    def pdf(self, heading: str = "") -> bytes:
        """Draw the chart to stand by itself: under a heading, and above its legend and notes."""
        drawn = io.BytesIO()
        with self._figure(lambda style: _PRINTED_COLOURS.get(style, _PRINTED_INK)) as (figure, artists):
            if heading:
                figure.suptitle(_shortened(heading, 52), fontsize=_LABEL_SIZE)
            # The legend and the notes hang below the figure, and the page grows to hold them.
            bottom = 0.0
            if legend := self.legend:
                handles, names = [artists[style] for style in legend], [name for name, _ in legend.values()]
                key = figure.legend(
                    handles, names, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=10
                )
                bottom = key.get_window_extent().transformed(figure.transFigure.inverted()).y0
            if self.notes:
                lines = (textwrap.fill(note, _NOTE_CHARACTERS_A_LINE) for note in self.notes)
                figure.text(0.01, bottom - 0.01, "\n".join(lines), va="top", fontsize=_NOTE_SIZE, linespacing=1.3)
            for text in figure.axes[0].texts:
                text.set_bbox({"facecolor": "white", "edgecolor": "none", "pad": 0.5})  # over the grid's lines
            metadata = {"CreationDate": None, "Title": self.title}
            figure.savefig(drawn, format="pdf", metadata=metadata, bbox_inches="tight", pad_inches=0.06)
        return drawn.getvalue()

    def data(self) -> tuple[list[str], list[list[object]]]:
        """Return a header, and a row for each point. The points of one line share their mark's number."""

        def shown(axis: Axis, value: float) -> object:
            if not axis.categories:
                return value
            return axis.categories[int(value)] if value % 1 == 0 else None  # a rule ends between categories

        rows: list[list[object]] = [
            [number, self._legend.get(mark.style, mark.style), mark.tip, shown(self._x, x), shown(self._y, y)]
            for number, mark in enumerate(self._marks, 1)
            for x, y in mark.points
        ]
        return ["mark", "series", "label", self._x.title, self._y.title or "row"], rows

    @contextmanager
    def _figure(self, colour: Callable[[str], str]) -> Iterator[tuple[Figure, dict[str, Artist]]]:
        """Draw the chart. Yield the figure, and one drawn mark of each style for a legend."""
        # The user's matplotlibrc is ignored. So are warnings of missing glyphs, since the browser sets the text.
        with matplotlib.rc_context(), warnings.catch_warnings(action="ignore"):
            matplotlib.rcdefaults()
            matplotlib.rcParams.update(_STYLE)
            figure = Figure(figsize=(_WIDTH / _PIXELS_AN_INCH, self._height / _PIXELS_AN_INCH), layout="constrained")
            axes = figure.add_subplot()
            artists = {}
            for number, mark in enumerate(self._marks):
                artists[mark.style] = _draw(axes, mark, colour(mark.style))
                artists[mark.style].set(gid=f"mark-{number}", clip_on=False, in_layout=False, zorder=2)
            _lay_out(axes, self._x, self._y)
            has_lines = any(mark.kind == "line" for mark in self._marks)
            _label(figure, [mark for mark in self._marks if mark.label], in_the_margin=has_lines)
            yield figure, artists

    def _for_the_page(self, document: str) -> Markup:
        """Turn matplotlib's SVG document into an element for the page, whose marks have classes and tooltips."""

        def opening(group: re.Match[str]) -> str:
            if not group[1].startswith("mark-"):
                return "<g>"  # every chart has the same ids, and a page may not repeat one
            mark = self._marks[int(group[1].removeprefix("mark-"))]
            tip = Markup("<title>{}</title>").format(mark.tip) if mark.tip else ""
            return Markup('<g class="{} {}">{}').format(mark.style, mark.shape, tip)

        body = document[document.index('<g id="figure_1">') : document.rindex("</svg>")]
        body = re.sub(r"<[^>]*>", lambda tag: tag[0].replace(_INK, "currentColor"), body)
        body = re.sub(r'\s*\n\s*|<g id="[^"]*"/>', " ", body)  # line breaks and empty groups
        body = re.sub(r'<g id="([^"]*)">', opening, body)
        return Markup('<svg viewBox="0 0 {0} {1}" width="{0}" role="img" aria-label="{2}">{3}</svg>').format(
            _WIDTH, self._height, self.title, Markup(body)
        )


def _draw(axes: Axes, mark: _Mark, colour: str) -> Artist:
    xs, ys = zip(*mark.points, strict=True)
    if mark.kind == "area":
        return axes.fill(xs, ys, color=colour, alpha=0.16, linewidth=0)[0]
    if mark.kind == "dot":
        # A hollow dot has a transparent fill, so that its inside shows the tooltip too.
        face = (colour, 0.0) if mark.style in _HOLLOW else colour
        marker = _MARKERS.get(mark.style, "o")
        return axes.plot(xs, ys, marker, markeredgecolor=colour, markerfacecolor=face, markersize=2 * mark.radius)[0]
    if mark.kind == "rule":
        xs, ys = zip(*_across_rows(xs[0], rows=round(ys[1] - ys[0])), strict=True)
    dashes = _DASHES.get(mark.style, "-")
    width = 2 if mark.style in _THICK else 1.2
    return axes.plot(xs, ys, dashes, color=colour, linewidth=width)[0]


def _across_rows(x: float, rows: int) -> list[Point]:
    """Return a vertical line that crosses each row, and breaks off where the rows' names are."""
    return [(x, y) for row in range(rows) for y in (row - _ROW_BELOW, row + _ROW_ABOVE, math.nan)]


def _label(figure: Figure, dots: list[_Mark], in_the_margin: bool) -> None:
    """Write each dot's label beside it, and move up any that would cover another.

    A label goes on the side that has more space. In a chart with lines it goes to the right, past the end of its line.
    """
    axes, labels = figure.axes[0], []
    for dot in sorted(dots, key=lambda dot: dot.points[0][1]):
        is_left = (axes.transData + axes.transAxes.inverted()).transform(dot.points[0])[0] < 0.5
        side, offset = ("left", 7) if is_left or in_the_margin else ("right", -7)
        label = axes.annotate(_shortened(dot.label, 20), dot.points[0], (offset, 0), textcoords="offset points")
        label.set(ha=side, va="center", fontsize=_LABEL_SIZE, in_layout=in_the_margin)
        labels.append(label)
    if len(labels) > 1:
        figure.draw_without_rendering()
    for index, label in enumerate(labels):
        while any(label.get_window_extent().overlaps(lower.get_window_extent()) for lower in labels[:index]):
            label.xyann = (label.xyann[0], label.xyann[1] + 2)


def _lay_out(axes: Axes, x: Axis, y: Axis) -> None:
    x_title, y_title = (axis.title + (" (log scale)" if axis.log else "") for axis in (x, y))
    axes.set(xlabel=_shortened(x_title), ylabel=textwrap.fill(y_title, 28, max_lines=2, placeholder="…"))
    axes.set(xscale="log" if x.log else "linear", yscale="log" if y.log else "linear")
    axes.update_datalim([(value, 0) for value in x.covers], updatey=False)
    axes.autoscale_view()
    if x.categories:
        axes.set_xlim(-0.5, len(x.categories) - 0.5)
    if y.categories:
        # The names go above their rows. Beside them, they would leave no space for the chart on a phone.
        axes.set(ylim=(-0.5, len(y.categories) - 0.3), yticks=[])
        for row, name in enumerate(y.categories):
            axes.text(0, row + 0.24, _shortened(name), transform=axes.get_yaxis_transform(), in_layout=False)
    else:
        _set_ticks(axes.yaxis, y)
    _set_ticks(axes.xaxis, x)
    if y.categories:
        _grid_between_names(axes, rows=len(y.categories))


def _grid_between_names(axes: Axes, rows: int) -> None:
    axes.grid(False)
    low, high = axes.get_xlim()
    points = [point for tick in axes.get_xticks() if low <= tick <= high for point in _across_rows(tick, rows)]
    xs, ys = [x for x, _ in points], [y for _, y in points]
    axes.plot(xs, ys, color=_INK, alpha=_STYLE["grid.alpha"], linewidth=0.8, zorder=1, scalex=False, scaley=False)


def _set_ticks(drawn: DrawnAxis, axis: Axis) -> None:
    if axis.categories:
        every = math.ceil(len(axis.categories) / axis.most_labels) if axis.most_labels else 1
        places = range(0, len(axis.categories), every)
        drawn.set_ticks(places, [_shortened(axis.categories[place], 48 // len(places)) for place in places])
    elif axis.log:
        low, high = drawn.get_view_interval()
        multiples = (1,) if high / low > 100 else (1, 2, 5) if high / low > 10 else (1, 2, 3, 5, 7)
        drawn.set_major_locator(ticker.LogLocator(subs=multiples, numticks=7))
        drawn.set_major_formatter("{x:.3g}")
        drawn.set_minor_locator(ticker.NullLocator())
    else:
        drawn.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=1))
    if not axis.categories and drawn.get_view_interval()[1] >= 10_000:
        drawn.set_major_formatter(ticker.EngFormatter(sep=""))  # as in 60k and 1.5M


def _shortened(name: str, longest: int = _LONGEST_LABEL) -> str:
    return name if len(name) <= longest else name[: longest - 1] + "…"
