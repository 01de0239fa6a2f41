"""Forms read what was typed. Whether it is allowed is for the services to say."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone

from registry.models import Key, Role, User
from registry.services import modes, recipients, tokens
from registry.services.audit import Action
from registry.services.marking import LONGEST_DECLARATION
from registry.web.base import shown_on
from registry.web.tags import password_help, short
from watermark_engine.imaging.formats import FORMATS, OUTPUT_FORMATS
from watermark_engine.presets import DEFAULT_PRESET, PRESETS

PRESET_HELP = {
    "subtle": "The faintest mark, for fine work. It can be read only against a kept reference.",
    "standard": "Made to go unseen and to outlast everyday edits. Right for most pictures.",
    "robust": "For pictures that may be edited hard. It can show faintly in smooth areas.",
}
FAST_HELP = "Runs no neural network. Right for most work."
DIFFUSION_HELP = {
    "gpu": "Fits the mark to each picture with a neural network, on a GPU.",
    "cpu": "Fits the mark to each picture with a neural network. There is no GPU here, so it takes"
    " about half a minute a picture, and the first use downloads the models.",
}
ROLE_HELP = {
    Role.MEMBER: "Marks pictures, and sees everything about their own.",
    Role.INVESTIGATOR: "Also sees every match in a lookup, whoever owns it.",
    Role.ADMIN: "Also manages users and keys, and can download any file.",
}
TOKEN_LIFETIMES = {7: "7 days", 30: "30 days", 90: "90 days", 365: "1 year", 1095: "3 years"}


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


class RecipientsForm(forms.Form):
    recipients = forms.CharField(
        label="Recipients",
        help_text="A name on each line. Each gets a copy with a mark of its own.",
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        required=False,
        strip=False,
    )
    recipients_file = forms.FileField(
        label="CSV file",
        widget=forms.FileInput({"accept": ".csv,.tsv,.txt,text/*"}),
        required=False,
    )
    recipients_column = text(
        "Column with the names", 200, "Its heading or number. Needed only if it is not obvious."
    )

    def clean(self) -> dict[str, Any]:
        data = self.cleaned_data
        column, file = data.get("recipients_column", ""), data.get("recipients_file")
        with shown_on(self, "recipients"):
            # Beside a file, the column is the file's.
            names = recipients.from_pasted(data.get("recipients", ""), "" if file else column)
            names += recipients.from_file(file.read(), column) if file else []
            data["names"] = recipients.tidy(names)
        return data


class CopiesForm(RecipientsForm):
    preset = cards(
        "Strength", {name: PRESET_HELP[name] for name in PRESETS}, initial=DEFAULT_PRESET
    )
    format = menu(
        "File format", "Same as the upload", [(one, FORMATS[one].label) for one in OUTPUT_FORMATS]
    )

    def __init__(self, *sent: Any, **options: Any) -> None:
        super().__init__(*sent, **options)
        offered = {"fast": FAST_HELP}
        if runs_on := modes.diffusion_runs_on():
            offered["diffusion"] = DIFFUSION_HELP[runs_on]
        why_not = "" if runs_on else modes.MISSING
        self.fields["mode"] = cards("Mode", offered, initial="fast", help_text=why_not)


class MarkForm(CopiesForm):
    """Its fields are named as the API's, to which the page sends one picture at a time."""

    listed = tick("List publicly", "Others may learn that a picture is a copy, but not whose.")
    keep_gps = tick("Keep the GPS position", "It is removed from the copies otherwise.")
    keep_reference = forms.BooleanField(
        label="Keep the original and a reference",
        help_text=(
            "Both are encrypted. Without them, fewer edits can be traced, no more copies can be"
            " made, and downloads expire after"
            f" {settings.UNKEPT_DOWNLOAD_LIFETIME / timedelta(hours=1):g} hours."
        ),
        initial=True,
        required=False,
    )
    credit = text("Credit", LONGEST_DECLARATION, "Anyone who has a copy can read it.")
    ai = menu(
        "Use of AI", "Not declared", [("generated", "Generated by AI"), ("edited", "Edited by AI")]
    )
    ai_system = text("AI system", LONGEST_DECLARATION)
    do_not_train = tick("Ask that it is not used to train AI")

    def __init__(self, keys: list[Key]) -> None:
        super().__init__()
        choices = [(key.id, f"{key.label} {short(key.id)}".strip()) for key in keys]
        self.fields["key"] = forms.ChoiceField(label="Key", choices=choices)


class SuspectForm(forms.Form):
    image = forms.FileField(allow_empty_file=True, error_messages={"required": "Choose a picture."})


class ConsentForm(forms.Form):
    understood = forms.BooleanField(
        label="I understand that this cannot be undone",
        error_messages={"required": "Tick the box to go on."},
    )


class JoinForm(forms.Form):
    username = forms.CharField(
        max_length=150,
        help_text="Letters, digits and @ . + - _ only.",
        widget=forms.TextInput({"autocomplete": "username", "autocapitalize": "none"}),
    )
    password = forms.CharField(
        strip=False,
        help_text=password_help(),
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )
    again = forms.CharField(
        label="Repeat the password",
        strip=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )

    def clean_again(self) -> str:
        if self.cleaned_data["again"] != self.cleaned_data.get("password"):
            raise forms.ValidationError("The two passwords differ.")
        return self.cleaned_data["again"]


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, such as “Nightly export”.")
    days = forms.TypedChoiceField(
        label="Expires after",
        choices=list(TOKEN_LIFETIMES.items()),
        coerce=int,
        initial=tokens.DEFAULT_DAYS,
    )

    def __init__(self, *sent: Any, user: User) -> None:
        super().__init__(*sent)
        self.fields["scopes"] = forms.MultipleChoiceField(
            label="What it may do",
            choices=[(scope.value, scope.label) for scope in tokens.scopes_for(user)],
            widget=forms.CheckboxSelectMultiple,
            error_messages={"required": "Choose at least one."},
        )


class InvitationForm(forms.Form):
    note = text("Who it is for", 100, "Only admins see this. It is not the username.")
    role = cards("Role", ROLE_HELP, initial=Role.MEMBER)


class UserForm(forms.Form):
    role = cards("Role", ROLE_HELP)
    is_active = tick("May sign in and use their tokens", "Their copies stay traceable either way.")


class KeyForm(forms.Form):
    label = text("Label for a new key", 100)


class Filters(forms.Form):
    q = forms.CharField(max_length=200, required=False, widget=forms.SearchInput)

    @property
    def chosen(self) -> dict[str, Any]:
        """The filters that are set and valid. The page shows what is wrong with the others."""
        self.is_valid()
        return {name: value for name, value in self.cleaned_data.items() if value not in ("", None)}


class LibraryFilters(Filters):
    listed = forms.NullBooleanField(
        label="Listing",
        required=False,
        widget=forms.Select(choices=[("", "Any"), ("true", "Listed"), ("false", "Not listed")]),
    )
    whose = menu("Owner", "Me", [("all", "Everyone")])


class UserFilters(Filters):
    role = menu("Role", "Any", Role.choices)


class KeyFilters(Filters):
    status = menu("Status", "Any", Key.Status.choices)


class DayField(forms.DateField):
    """A day, read as one moment of it in the registry's time zone."""

    default_validators = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 1, 1))]

    def __init__(self, label: str, at: time) -> None:
        super().__init__(label=label, required=False, widget=forms.DateInput({"type": "date"}))
        self.at = at

    def clean(self, value: Any) -> datetime | None:
        day = super().clean(value)
        return day and datetime.combine(day, self.at, timezone.get_current_timezone())


class AuditFilters(Filters):
    action = menu("Action", "Any", [(one.value, one.label.capitalize()) for one in Action])
    since = DayField("From", time.min)
    until = DayField("To", time.max)
