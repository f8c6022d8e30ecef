"""What a chart really draws."""

from xml.etree import ElementTree

import vl_convert


def rows(chart, *keys):
    """The rows of the chart's first table that has all these columns."""
    spec = chart.to_dict(validate=False)
    tables = [spec.get("data", {}).get("values"), *spec.get("datasets", {}).values()]
    return next(table for table in tables if table and all(key in table[0] for key in keys))


def drawn(chart):
    """The SVG's root element. On the way, the chart is checked against Vega-Lite's schema."""
    return ElementTree.fromstring(vl_convert.vegalite_to_svg(chart.to_dict()))


def texts(chart):
    return [text for element in drawn(chart).iter() if (text := element.text)]


def dots(chart, colour):
    return [e for e in drawn(chart).iter() if e.get("aria-roledescription") == "circle" and e.get("fill") == colour]
