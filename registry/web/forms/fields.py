"""What the forms are built from."""

from typing import Any

from django import forms


def cards(label: str, described: dict[Any, str], **options: Any) -> forms.ChoiceField:
    """Radio buttons, each titled with its value and explained by its label."""
    choices = list(described.items())
    return forms.ChoiceField(label=label, choices=choices, widget=forms.RadioSelect, **options)


def text(label: str, longest: int, help_text: str = "") -> forms.CharField:
    return forms.CharField(label=label, max_length=longest, help_text=help_text, required=False)


def tick(label: str, help_text: str = "") -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


def menu(label: str, blank: str, choices: Any) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, choices=[("", blank), *choices], required=False)


class Filters(forms.Form):
    q = forms.CharField(max_length=200, required=False, widget=forms.SearchInput)

    @property
    def chosen(self) -> dict[str, Any]:
        """The filters that are set and valid. The page shows what is wrong with the others."""
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}
