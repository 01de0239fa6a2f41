"""Forms that search the library and delete from it."""

from django import forms

from registry.web.forms.fields import Filters, menu


class ConsentForm(forms.Form):
    understood = forms.BooleanField(
        label="I understand that this cannot be undone",
        error_messages={"required": "Tick the box to go on."},
    )


class LibraryFilters(Filters):
    listed = forms.NullBooleanField(
        label="Listing",
        required=False,
        widget=forms.Select(choices=[("", "Any"), ("true", "Listed"), ("false", "Not listed")]),
    )
    whose = menu("Owner", "Me", [("all", "Everyone")])
