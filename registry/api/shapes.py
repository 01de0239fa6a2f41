"""Describes the services' typed dictionaries to OpenAPI, so that no shape is written twice."""

from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints, is_typeddict
from uuid import UUID

from rest_framework import serializers

PLAIN_FIELDS: dict[Any, type[serializers.Field]] = {
    bool: serializers.BooleanField,
    datetime: serializers.DateTimeField,
    dict: serializers.DictField,
    float: serializers.FloatField,
    int: serializers.IntegerField,
    str: serializers.CharField,
    UUID: serializers.UUIDField,
}


@cache
def component(shape: type) -> type[serializers.Serializer]:
    fields = {name: _field(hint) for name, hint in get_type_hints(shape).items()}
    return type(f"{shape.__name__}Serializer", (serializers.Serializer,), fields)


def _field(hint: Any, **options: Any) -> serializers.Field:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        (inner,) = set(arguments) - {NoneType}
        return _field(inner, allow_null=True)
    if origin is Literal:
        return serializers.ChoiceField(arguments, **options)
    if origin is list:
        return serializers.ListField(child=_field(arguments[0]), **options)
    if is_typeddict(hint):
        return component(hint)(**options)
    return PLAIN_FIELDS[origin or hint](**options)
