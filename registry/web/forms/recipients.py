"""The recipients' part of a form: a typed list, and a table whose reading the person confirms."""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from django import forms

from registry.errors import Declined
from registry.models import Asset, User
from registry.services.marks import holdings, recipients, spreadsheets
from registry.services.marks.spreadsheets import Row, Unclear
from registry.web.forms.fields import tick

LAST_ROWS_SHOWN, MOST_COLUMNS_SHOWN = 2, 50
# Some bytes that are not ASCII, with the letters around them.
SAMPLE = re.compile(rb"[\w ]{0,15}[\x80-\xff][\w \x80-\xff]{0,15}")
PROMPTS = {
    "heading_row": "Choose the heading row.",
    "column": "Choose the column with the names.",
    "encoding": "Choose the spelling that is right, or save the list as CSV UTF-8.",
}


@dataclass
class Preview:
    """A table, as far as it could be read."""

    rows: list[Row] = field(default_factory=list)
    heading_row: int | None = None
    # As `recipients.from_file` takes it.
    column: str = ""
    encoding: str = ""
    # For a file that is not Unicode: how some of its text reads in each encoding.
    spellings: dict[str, str] = field(default_factory=dict)

    def read(self, data: bytes) -> list[str]:
        content = spreadsheets.decode(data, self.encoding)
        if not spreadsheets.is_unicode(data) and (sample := SAMPLE.search(data)):
            encodings = spreadsheets.ENCODINGS
            self.spellings = {one: sample[0].decode(one, "replace") for one in encodings}
        if self.heading_row is None:
            self.rows = spreadsheets.rows(content)
            self.heading_row = recipients.find_heading_row(self.rows)
        self.rows = spreadsheets.rows(content, self.heading_row)
        columns = recipients.find_columns(self.rows, self.heading_row, self.column)
        self.column = "+".join(str(at + 1) for at in columns) or "0"
        return recipients.from_file(data, self.column, self.heading_row, self.encoding)

    @property
    def top(self) -> list[Row]:
        return self.rows[: recipients.HEADING_DEPTH]

    @property
    def bottom(self) -> list[Row]:
        """Shown too, since a total or a note at the foot would get a copy."""
        return self.rows[recipients.HEADING_DEPTH :][-LAST_ROWS_SHOWN:]

    @property
    def rows_between(self) -> int:
        return len(self.rows) - len(self.top) - len(self.bottom)

    @property
    def chosen_columns(self) -> list[int]:
        return [int(number) for number in self.column.split("+") if number.isdecimal()]

    @property
    def columns(self) -> dict[str, str]:
        """The choices of column, each by its first cell. There are none in a plain list."""
        if self.heading_row is None:
            return {}
        first = next((row for row in self.rows if row.line >= self.heading_row), None)
        if first is None or len(first.cells) == 1:
            return {}
        cells = {str(at): cell for at, cell in enumerate(first.cells[:MOST_COLUMNS_SHOWN], 1)}
        choices = {number: f"{number}: {cell}" for number, cell in cells.items()}
        if "+" in self.column:
            choices[self.column] = " + ".join(cells.get(n, n) for n in self.column.split("+"))
        return choices | {"0": "The whole line"}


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
        allow_empty_file=True,
    )
    # A browser empties its file chooser when a form comes back, so the form carries the file.
    recipients_kept = forms.CharField(required=False)
    recipients_kept_name = forms.CharField(required=False)
    recipients_heading_row = forms.IntegerField(min_value=0, required=False)
    recipients_column = forms.CharField(max_length=200, required=False)
    recipients_encoding = forms.ChoiceField(
        choices=[(one, one) for one in spreadsheets.ENCODINGS], required=False
    )
    second_copies = tick("Make a second copy for them")

    def __init__(self, *sent: Any, actor: User, asset: Asset | None = None, **options: Any) -> None:
        """With an `asset`, those who have a copy of it are told apart."""
        super().__init__(*sent, **options)
        self.actor, self.asset = actor, asset
        self.file_name, self.file_data = "", b""
        self.preview: Preview | None = None
        # The whole list, and those in it for whom a copy would be a second one.
        self.everyone: list[str] = []
        self.repeats: list[str] = []

    def clean(self) -> dict[str, Any]:
        try:
            self.everyone = recipients.tidy(self._read())
        except Declined as declined:
            prompt = PROMPTS.get(declined.option, "") if isinstance(declined, Unclear) else ""
            raise forms.ValidationError(f"{declined.detail} {prompt}".strip()) from None
        if self.asset:
            self.repeats = holdings.Holdings.of(self.asset).held(self.everyone, self.actor.id)
        else:
            self.repeats = holdings.repeats(self.everyone)
        return self.cleaned_data

    def _read(self) -> list[str]:
        data = self.cleaned_data
        if file := data.get("recipients_file"):
            self.file_name, self.file_data = file.name, file.read()
        elif name := data.get("recipients_kept_name"):
            self.file_name = name
            # If it has been damaged it stays empty, and is declined as an empty file is.
            with suppress(ValueError):
                self.file_data = b64decode(data.get("recipients_kept", ""), validate=True)
        typed, table = data.get("recipients", ""), self.file_data if self.file_name else None
        if any("\t" in line.strip() for line in typed.splitlines()):
            if table is not None:
                raise Unclear("Beside a file, the typed list can have only one column.")
            # These are cells that were pasted from a spreadsheet.
            typed, table = "", typed.encode()
        if table is None:
            return recipients.from_typed(typed)
        self.preview = Preview(
            heading_row=data.get("recipients_heading_row"),
            column=data.get("recipients_column", ""),
            encoding=data.get("recipients_encoding", ""),
        )
        from_table = self.preview.read(table)
        return recipients.from_typed(typed) + from_table

    @property
    def kept(self) -> str:
        fits = len(self.file_data) <= spreadsheets.LARGEST_FILE
        return b64encode(self.file_data).decode() if fits else ""

    @property
    def names(self) -> list[str]:
        """Those who are to get a copy."""
        left_out = set() if self.cleaned_data.get("second_copies") else set(self.repeats)
        return [name for name in self.everyone if name not in left_out]

    @property
    def summary(self) -> str:
        if not (names := self.names if self.is_bound else []):
            return ""
        return f"{len(names):,} recipient{'s' * (len(names) > 1)}: {holdings.listed(names)}."

    @property
    def about_repeats(self) -> str:
        twice = holdings.repeats(self.everyone)
        held = sorted(set(self.repeats) - set(twice))
        said = [holdings.AlreadyHeld(held).detail] if held else []
        if twice:
            said.append(f"In the list twice, but for case or spacing: {holdings.listed(twice)}.")
        return " ".join(said)
