"""A sighting's two pictures with its regions drawn on them, and its changed areas in words."""

import base64
import io
import math
from typing import Any

from PIL import Image

from registry.services.lookups.answer_shapes import Region, Sighting
from registry.services.lookups.outlines import (
    Polygon,
    changed_on_registered,
    polygon_of,
    shared_region,
)

# In millimetres: the room for a picture, and the height of the note that stands in for one.
WIDTH, TALLEST, NOTE_HEIGHT = 83, 62, 14
FOUND_COLOUR, CHANGED_COLOUR = "#0a8f5b", "#d92d20"
PLACES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)


def pair(seen: Sighting, suspect: bytes | None, registered: bytes | None) -> dict[str, Any]:
    """The pictures are the JPEG previews that workers drew, where those are still kept."""
    on_suspect, on_registered = shared_region(seen["corners"], seen["outline"])
    changed = changed_on_registered(seen["corners"], seen["changed"])
    absent = "The registry has no picture of it to show."
    figures = [
        _figure(suspect, on_suspect, [polygon_of(area) for area in seen["changed"]]),
        _figure(registered, on_registered, changed),
    ]
    height = max(figure["height"] for figure in figures)
    for figure, caption in zip(figures, ("The suspect", "The registered picture"), strict=True):
        figure.update(caption=caption, absent=absent, height=height)
    key = "The green line encloses the part that both pictures show."
    if seen["changed"]:
        key += " Red lines enclose the areas in which the suspect differs."
    return {"pair": figures, "key": key}


def in_words(area: Region) -> str:
    """The ranges are rounded outwards, so that they hold the whole area."""

    def third(start: float, end: float) -> int:
        return min(2, max(0, int(3 * (start + end) / 2)))

    def span(start: float, end: float) -> str:
        return f"{math.floor(round(100 * start, 6))}–{math.ceil(round(100 * end, 6))}%"

    across, down = (area["left"], area["right"]), (area["top"], area["bottom"])
    place = PLACES[third(*down)][third(*across)]
    return f"At the {place} of the suspect: {span(*across)} across and {span(*down)} down"


def _figure(jpeg: bytes | None, found: Polygon, changed: list[Polygon]) -> dict[str, Any]:
    if jpeg is None:
        return {"svg": None, "height": NOTE_HEIGHT}
    pixels_wide, pixels_high = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).size
    scale = min(WIDTH / pixels_wide, TALLEST / pixels_high)
    width, height = pixels_wide * scale, pixels_high * scale

    def outline(polygon: Polygon, colour: str) -> str:
        points = " ".join(f"{x * width:.2f},{y * height:.2f}" for x, y in polygon)
        # The white edge keeps a line visible on a picture of its own colour.
        return "".join(
            f'<polygon points="{points}" stroke="{stroke}" stroke-width="{thickness}"/>'
            for stroke, thickness in (("white", 0.9), (colour, 0.55))
        )

    lines = [outline(found, FOUND_COLOUR), *(outline(area, CHANGED_COLOUR) for area in changed)]
    # The margin leaves room for a line along the picture's edge.
    svg = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="-0.5 -0.5 {width + 1} {height + 1}">'
        f'<image width="{width}" height="{height}" preserveAspectRatio="none"'
        f' href="data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"/>'
        f'<g fill="none" stroke-linejoin="round">{"".join(lines)}</g></svg>'
    )
    return {"svg": svg, "height": max(height, NOTE_HEIGHT)}
