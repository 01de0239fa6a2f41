import json
import re
import uuid
from typing import Any

from django.db import models
from django.utils import timezone

from registry.models.folding import folded

UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class ForeignTextEncoder(json.JSONEncoder):
    """For JSON that quotes uploaded files: PostgreSQL cannot store every character they hold."""

    def encode(self, value: Any) -> str:
        return super().encode(_storable(value))


def _storable(value: Any) -> Any:
    if isinstance(value, dict):
        return {_storable(name): _storable(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple):
        return [_storable(inner) for inner in value]
    return UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value


class FoldedField(models.TextField):
    """The `folded` form of the field that it is named after: `name_folded` follows `name`."""

    def pre_save(self, model_instance: models.Model, add: bool) -> str:
        return folded(getattr(model_instance, self.name.removesuffix("_folded")))


def newest_by(table: str, *fields: str) -> models.Index:
    """An index from which the newest rows with given values of these fields can be read."""
    return models.Index(fields=[*fields, "created_at"], name="_".join([table, "by", *fields]))


class Record(models.Model):
    """A row whose id can be shown to anyone: it is random, and tells nothing of the others."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    class Meta:
        abstract = True
