"""Tags and filters that every template has."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from django import template
from django.contrib.auth.password_validation import password_validators_help_texts
from django.forms import BoundField
from django.template.loader import render_to_string
from django.templatetags.static import static
from django.urls import reverse
from django.utils import dateformat, timezone
from django.utils.html import format_html

from registry.models import Action, AuditEvent, User
from registry.services import text
from registry.services.custody import quotas
from registry.services.lookups import outlines, wording
from watermark_engine.imaging.formats import FORMATS

register = template.Library()
register.filter("day", wording.day)
register.filter("polygon", outlines.polygon_of)
register.filter("share", wording.share)

# The page of an audit event's target, by the first word of its action.
TARGET_PAGES = {
    "asset": "asset",
    "original": "asset",
    "copy": "copy",
    "report": "answer",
    "user": "admin-user",
}


@register.simple_tag
def icon(name: str) -> str:
    use = '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>'
    return format_html(use, static("icons.svg"), name)


@register.simple_tag(takes_context=True)
def nav_link(context: template.Context, name: str, label: str, *also: str) -> str:
    """A link that is the current one on its own page, and on those whose names start as `also`."""
    match = getattr(context.get("request"), "resolver_match", None)
    here = match.view_name if match else ""
    current = "page" if here == name else "true" if here.startswith(also) else "false"
    return format_html('<a href="{}" aria-current="{}">{}</a>', reverse(name), current, label)


@register.simple_block_tag(takes_context=True)
def table(context: template.Context, content: str, *headings: str, actions: bool = False) -> str:
    """The frame around the rows of `page`. A blank heading has no column."""
    frame = {"rows": content, "headings": headings, "actions": actions}
    return render_to_string("parts/table.html", frame | {"page": context["page"]})


@register.simple_tag
def password_help() -> str:
    return password_validators_help_texts()[0]


@register.filter
def control(field: BoundField) -> str:
    """The widget without the placeholder in which allauth repeats its label."""
    return field.as_widget(attrs={"placeholder": False})


@register.filter
def moment(when: datetime) -> str:
    local = timezone.localtime(when)
    shown = dateformat.format(local, "j M Y, H:i")
    exact = dateformat.format(local, "H:i:s T")
    return format_html('<time datetime="{}" title="{}">{}</time>', when.isoformat(), exact, shown)


@register.filter
def whole_dates(sentence: str) -> str:
    """Keeps a day on the same line as its month."""
    return re.sub(r"(?<= on )(\d\d?) ", "\\1\N{NO-BREAK SPACE}", sentence)


@register.filter
def short(id: object) -> str:
    return str(id)[:8]


@register.filter
def with_article(role: str) -> str:
    return f"{'an' if role[0] in 'aeiou' else 'a'} {role}"


@register.filter
def file_size(size: int) -> str:
    """In the decimal units that the upload limits are stated in."""
    for power, unit in ((12, "TB"), (9, "GB"), (6, "MB")):
        if size >= 10**power:
            return f"{round(size / 10**power, 1):g}\N{NO-BREAK SPACE}{unit}"
    return f"{math.ceil(size / 1000)}\N{NO-BREAK SPACE}kB"


@register.filter
def storage_used(user: User) -> str:
    held, quota = file_size(quotas.held(user)), quotas.of(user)
    return held if quota is None else f"{held} of {file_size(quota)}"


@register.filter
def one_in(log10_chance: float) -> str:
    """Rounded towards the weaker claim."""
    power = math.floor(-log10_chance)
    return format_html('1 in 10<sup><span class="unseen"> to the power </span>{}</sup>', power)


@register.filter
def points(polygon: Iterable[Sequence[float]]) -> str:
    return " ".join(f"{x:.4f},{y:.4f}" for x, y in polygon)


@register.filter
def format_label(format: str) -> str:
    return FORMATS[format].label


@register.filter
def action_label(action: str) -> str:
    return Action(action).label.capitalize()


@register.filter
def named(value: Any, usernames: Mapping[str, str]) -> str:
    """A user's id as their name, any other id cut short, and anything else whole."""
    shown = str(value)
    return usernames.get(shown) or (short(shown) if text.as_uuid(shown) else shown)


@register.filter
def in_brief(details: Mapping[str, Any], usernames: Mapping[str, str]) -> str:
    """An audit event's details. The export has their ids whole."""

    def brief(value: Any) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"
        if isinstance(value, list):
            return ", ".join(map(brief, value))
        return named(value, usernames)

    return " · ".join(
        f"{name.replace('_', ' ')}: {brief(value)}"
        for name, value in details.items()
        if value not in (None, []) and (name, value) != ("as_admin", False)
    )


@register.filter
def target_page(event: AuditEvent) -> str:
    name = TARGET_PAGES.get(event.action.partition(".")[0])
    return reverse(name, args=[event.target]) if name and text.as_uuid(event.target) else ""
