"""The form that sends a suspect."""

from django import forms


class SuspectForm(forms.Form):
    image = forms.FileField(allow_empty_file=True, error_messages={"required": "Choose a picture."})
