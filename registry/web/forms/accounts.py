"""Forms for users, their tokens and keys, and the audit log."""

from datetime import date, datetime, time
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator
from django.utils import timezone

from registry.models import Action, Key, Role, User
from registry.services.accounts import tokens
from registry.services.custody import quotas
from registry.web.forms.fields import Filters, cards, menu, text, tick
from registry.web.tags import password_help

ROLE_HELP = {
    Role.MEMBER: "Marks pictures, and sees everything about their own.",
    Role.INVESTIGATOR: "Also sees every match in a lookup, whoever owns it.",
    Role.ADMIN: "Also manages users and keys, and can download any file.",
}
TOKEN_LIFETIMES = {7: "7 days", 30: "30 days", 90: "90 days", 365: "1 year", 1095: "3 years"}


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
    """It carries what it showed, so that one left open undoes nobody else's change."""

    role = cards("Role", ROLE_HELP)
    is_active = tick(
        "May sign in and use their tokens",
        "Disabling ends their sessions, tokens and links for good. Their copies stay traceable.",
    )
    seen_role = forms.CharField(required=False, widget=forms.HiddenInput)
    seen_active = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def __init__(self, *sent: Any, person: User) -> None:
        shown = {"role": person.role, "is_active": person.is_active}
        seen = {"seen_role": person.role, "seen_active": person.is_active}
        super().__init__(*sent, initial=shown | seen)  # type: ignore[misc]

    @property
    def changes(self) -> dict[str, Any]:
        """Only what the admin altered, as arguments of `users.change`."""
        sent, changes = self.cleaned_data, dict[str, Any]()
        if sent["role"] != sent["seen_role"]:
            changes |= {"role": sent["role"], "seen_role": sent["seen_role"]}
        # A form that does not say what it showed may disable, but never enable.
        if sent["is_active"] != (sent["seen_active"] or not sent["seen_role"]):
            changes["is_active"] = sent["is_active"]
        return changes


class QuotaForm(forms.Form):
    megabytes = forms.IntegerField(
        label="Quota in MB",
        help_text="Leave it empty for the registry’s default.",
        min_value=0,
        max_value=quotas.LARGEST // 10**6,
        required=False,
    )

    def __init__(self, *sent: Any, person: User) -> None:
        own = None if person.quota_bytes is None else round(person.quota_bytes / 10**6)
        super().__init__(*sent, initial={"megabytes": own})  # type: ignore[misc]

    @property
    def quota_bytes(self) -> int | None:
        chosen = self.cleaned_data["megabytes"]
        return None if chosen is None else chosen * 10**6


class KeyForm(forms.Form):
    label = text("Label for a new key", 100)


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
