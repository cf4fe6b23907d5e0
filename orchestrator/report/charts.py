"""Draws small charts with matplotlib: as SVG to put inside the page, or as a PDF with its data.

Each mark carries a class and a tooltip. Its colour comes from the page's style sheet, so dark mode needs no second
drawing.
"""

import io
import math
import re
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
}
_HOLLOW = ("pruned", "seed")
_DASHED = ("pruned", "paper", "best-known")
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
    kind: str  # line, area or dot
    style: str  # its class in report.css
    tip: str  # its tooltip
    points: Sequence[Point]
    radius: float = 0.0
    label: str = ""  # written beside a dot


class Chart:
    """A chart to which marks are added. `legend` says what each style of mark stands for."""

    def __init__(
        self, title: str, x: Axis, y: Axis, legend: Mapping[str, str] | None = None, height: int = 240
    ) -> None:
        self.title = title
        self._x, self._y = x, y
        self._legend = legend or {}
        self._height = height
        self._marks: list[_Mark] = []

    @property
    def legend(self) -> dict[str, tuple[str, str]]:
        """For each style that is drawn, its name and its kind of mark."""
        kinds = {mark.style: mark.kind for mark in self._marks}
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
        self.line([(value, -0.5), (value, len(self._y.categories) - 0.5)], style, tip)

    def svg(self) -> Markup:
        drawn = io.StringIO()
        with self._figure(lambda _: _INK) as (figure, _):
            figure.savefig(drawn, format="svg", transparent=True)
        return self._for_the_page(drawn.getvalue())

    def pdf(self) -> bytes:
        drawn = io.BytesIO()
        with self._figure(lambda style: _PRINTED_COLOURS.get(style, _PRINTED_INK)) as (figure, artists):
            if legend := self.legend:
                figure.set_figheight(figure.get_figheight() + 0.25 * math.ceil(len(legend) / 2))
                handles = [artists[style] for style in legend]
                names = [name for name, _ in legend.values()]
                figure.legend(handles, names, loc="outside lower center", ncols=2, frameon=False, fontsize=10)
            figure.savefig(drawn, format="pdf", metadata={"CreationDate": None, "Title": self.title})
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
            for mark in self._marks:
                if mark.label:
                    _label(axes, mark)
            yield figure, artists

    def _for_the_page(self, document: str) -> Markup:
        """Turn matplotlib's SVG document into an element for the page, whose marks have classes and tooltips."""

        def opening(group: re.Match[str]) -> str:
            if not group[1].startswith("mark-"):
                return "<g>"  # every chart has the same ids, and a page may not repeat one
            mark = self._marks[int(group[1].removeprefix("mark-"))]
            tip = Markup("<title>{}</title>").format(mark.tip) if mark.tip else ""
            return Markup('<g class="{} {}">{}').format(mark.style, mark.kind, tip)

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
        return axes.plot(xs, ys, "o", markeredgecolor=colour, markerfacecolor=face, markersize=2 * mark.radius)[0]
    dashes = "--" if mark.style in _DASHED else "-"
    width = 2 if mark.style in _THICK else 1.2
    return axes.plot(xs, ys, dashes, color=colour, linewidth=width)[0]


def _label(axes: Axes, mark: _Mark) -> None:
    """Write a dot's label beside it, on the side that has more space."""
    is_left = (axes.transData + axes.transAxes.inverted()).transform(mark.points[0])[0] < 0.5
    side, offset = ("left", 7) if is_left else ("right", -7)
    place = {"textcoords": "offset points", "ha": side, "va": "center", "in_layout": False}
    axes.annotate(_shortened(mark.label, 20), mark.points[0], (offset, 0), **place)  # type: ignore[arg-type]


def _lay_out(axes: Axes, x: Axis, y: Axis) -> None:
    axes.set(xlabel=_shortened(x.title), ylabel=_shortened(y.title, 30))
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


def _set_ticks(drawn: DrawnAxis, axis: Axis) -> None:
    if axis.categories:
        every = math.ceil(len(axis.categories) / axis.most_labels) if axis.most_labels else 1
        places = range(0, len(axis.categories), every)
        drawn.set_ticks(places, [_shortened(axis.categories[place], 48 // len(places)) for place in places])
    elif axis.log:
        low, high = drawn.get_view_interval()
        drawn.set_major_locator(ticker.LogLocator(subs=(1,) if high / low > 100 else (1, 2, 5), numticks=7))
        drawn.set_major_formatter("{x:.3g}")
        drawn.set_minor_locator(ticker.NullLocator())
    else:
        drawn.set_major_locator(ticker.MaxNLocator(5, steps=[1, 2, 5, 10], integer=axis.whole, min_n_ticks=1))


def _shortened(name: str, longest: int = _LONGEST_LABEL) -> str:
    return name if len(name) <= longest else name[: longest - 1] + "…"
