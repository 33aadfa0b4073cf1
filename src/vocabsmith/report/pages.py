"""Draw a view as one HTML page that needs no network and runs no script."""

import base64
import io
import warnings

import jinja2

from vocabsmith.common.printable import printable
from vocabsmith.common.results import Result
from vocabsmith.common.threads import GLOBAL_STATE
from vocabsmith.report import blocks
from vocabsmith.report.views import view_of

_STYLE = {
    "axes.edgecolor": "#b6bec7",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={blocks.PALETTE})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "font.size": 9,
    "grid.color": "#eceff2",
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser sets the text, so that every script has its glyphs.
    "svg.hashsalt": "vocabsmith",
    "text.parse_math": False,
}


def render_page(result: Result) -> str:
    """Return the text of `report.html`. Every string is escaped, so users' text stays text."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("vocabsmith.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"picture": _picture, "kind_of": lambda block: type(block).__name__, "zip": zip}
    return environment.get_template("page.html").render(view=view_of(result), result=result)


def _picture(chart: blocks.Chart) -> str:
    """Draw a chart as SVG, and return it as a data URL. Inside an <img> it can run no script."""
    # Imported here, since that takes a second and some pages have no chart.
    import matplotlib.style
    from matplotlib.figure import Figure

    drawn = io.BytesIO()
    with GLOBAL_STATE, matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure(figsize=(chart.width, chart.height), layout="constrained")
        chart.draw(figure)
        figure.savefig(drawn, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(drawn.getvalue()).decode()
