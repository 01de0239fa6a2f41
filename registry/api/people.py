"""Users, invitations, keys and tokens."""

from functools import cached_property
from typing import Any
from uuid import UUID

from django.conf import settings
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from registry.api.access import require_scope
from registry.api.base import ID, Flag, Input, Resource, optional_text
from registry.errors import Declined, NotFound
from registry.infra.database import writing
from registry.models import ApiToken, Invitation, Key, Role, Scope, User
from registry.services.accounts import invitations, keys, tokens, users
from registry.services.custody import quotas


class UserSerializer(serializers.ModelSerializer):
    stored_bytes = serializers.SerializerMethodField()
    quota_bytes = serializers.SerializerMethodField(help_text="Null for an admin, who has none.")

    class Meta:
        model = User
        fields = read_only_fields = (
            *("id", "username", "role", "is_active", "list_all", "created_at"),
            *("stored_bytes", "quota_bytes"),
        )

    def get_stored_bytes(self, user: User) -> int:
        return user.share.stored_bytes if hasattr(user, "share") else 0

    def get_quota_bytes(self, user: User) -> int | None:
        return quotas.of(user, self.default_quota)

    @cached_property
    def default_quota(self) -> int:
        return quotas.default()


class NewUserSerializer(Input):
    username = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(Role.values, required=False)


class UserChangeSerializer(Input):
    role = serializers.ChoiceField(Role.values, required=False)
    is_active = Flag()
    quota_bytes = serializers.IntegerField(
        required=False,
        allow_null=True,
        min_value=0,
        max_value=quotas.LARGEST,
        help_text="Null for the registry's default.",
    )


class OwnChangeSerializer(Input):
    list_all = serializers.BooleanField(help_text="Give the public answer for all your assets.")


class UserFilters(Input):
    q = optional_text("Part of a username.")
    role = serializers.ChoiceField(Role.values, required=False)


class Users(Resource):
    read_scopes = (Scope.ADMIN,)
    serializer_class = UserSerializer
    filters = UserFilters

    def list(self, request: Request) -> Response:
        """All users."""
        return self.page(users.search(self.user, **self.chosen()))

    @extend_schema(request=NewUserSerializer)
    def create(self, request: Request) -> Response:
        """Add a user. They have no password until they accept an invitation."""
        return self.one(users.create(self.user, **NewUserSerializer.read(request.data)), 201)

    @extend_schema(parameters=[ID])
    def retrieve(self, request: Request, id: UUID) -> Response:
        """A user."""
        return self.one(users.get(self.user, id))

    @extend_schema(request=UserChangeSerializer, parameters=[ID])
    def partial_update(self, request: Request, id: UUID) -> Response:
        """Set a user's role or quota, or disable them."""
        user, changes = users.get(self.user, id), UserChangeSerializer.read(request.data)
        with writing():
            if "quota_bytes" in changes:
                users.set_quota(self.user, user, changes.pop("quota_bytes"))
            return self.one(users.change(self.user, user, **changes))

    @extend_schema(parameters=[ID])
    def destroy(self, request: Request, id: UUID) -> Response:
        """Disable a user, which ends their sessions, tokens and links. Their copies still trace."""
        users.change(self.user, users.get(self.user, id), is_active=False)
        return Response(status=204)

    @action(detail=False, read_scopes=tuple(Scope), write_scopes=(Scope.MANAGE,))
    def me(self, request: Request) -> Response:
        """The caller."""
        return self.one(self.user)

    @extend_schema(request=OwnChangeSerializer)
    @me.mapping.patch
    def change_me(self, request: Request) -> Response:
        """List all your assets, or only those that you chose."""
        return self.one(users.set_list_all(self.user, **OwnChangeSerializer.read(request.data)))


class InvitationSerializer(serializers.ModelSerializer):
    class Meta:
        model = Invitation
        fields = read_only_fields = ("id", "role", "user", "note", "created_at", "expires_at")


class NewInvitationSerializer(Input):
    role = serializers.ChoiceField(Role.values, required=False)
    note = optional_text()
    user = serializers.UUIDField(required=False, help_text="To reset this user's sign-in instead.")


class IssuedInvitationSerializer(InvitationSerializer):
    url = serializers.SerializerMethodField(help_text="Shown only this once.")

    class Meta:
        model = Invitation
        fields = read_only_fields = (*InvitationSerializer.Meta.fields, "url")

    def get_url(self, invitation: Invitation) -> str:
        return self.context["url"]


def named_user(admin: User, id: UUID) -> User:
    """A user that a request's body names: if there is none, the request is at fault."""
    try:
        return users.get(admin, id)
    except NotFound as error:
        raise Declined("unknown_user", error.detail) from None


class Invitations(Resource):
    read_scopes = (Scope.ADMIN,)
    serializer_class = InvitationSerializer

    def list(self, request: Request) -> Response:
        """Invitations that are still open."""
        return self.page(invitations.pending(self.user))

    @extend_schema(request=NewInvitationSerializer, responses={201: IssuedInvitationSerializer})
    def create(self, request: Request) -> Response:
        """A one-time link with which someone chooses a password."""
        data = NewInvitationSerializer.read(request.data)
        if "user" in data:
            data["user"] = named_user(self.user, data["user"])
        invitation, path = invitations.invite(self.user, **data)
        context = {"url": request.build_absolute_uri(settings.SITE_URL + path)}
        return Response(IssuedInvitationSerializer(invitation, context=context).data, 201)

    @extend_schema(parameters=[ID])
    def destroy(self, request: Request, id: UUID) -> Response:
        """Withdraw an invitation."""
        invitations.withdraw(self.user, id)
        return Response(status=204)


class KeySerializer(serializers.ModelSerializer):
    is_default = serializers.SerializerMethodField(help_text="Marks when no key is named.")

    class Meta:
        model = Key
        fields = read_only_fields = (
            *("id", "user", "status", "label", "is_default"),
            *("created_at", "retired_at", "revoked_at"),
        )

    def get_is_default(self, key: Any) -> bool:
        return key.id == key.default_id


class NewKeySerializer(Input):
    user = serializers.UUIDField()
    label = optional_text()  # type: ignore[assignment]


class KeyFilters(Input):
    user = serializers.UUIDField(required=False)
    status = serializers.ChoiceField(Key.Status.values, required=False)


class Keys(Resource):
    read_scopes = (Scope.READ, Scope.MARK, Scope.ADMIN)
    serializer_class = KeySerializer
    filters = KeyFilters

    def list(self, request: Request) -> Response:
        """Your keys; for an admin, everyone's. A key's secret is never shown."""
        return self.page(keys.search(self.user, **self.chosen()))

    @extend_schema(request=NewKeySerializer)
    def create(self, request: Request) -> Response:
        """Issue a key to a user. It becomes their default."""
        data = NewKeySerializer.read(request.data)
        user = named_user(self.user, data.pop("user"))
        return self.one(keys.issue(self.user, user, **data), 201)

    @extend_schema(parameters=[ID])
    def retrieve(self, request: Request, id: UUID) -> Response:
        """A key."""
        return self.one(keys.get(self.user, id))

    @extend_schema(request=None, parameters=[ID])
    @action(["post"], detail=True)
    def retire(self, request: Request, id: UUID) -> Response:
        """The key marks nothing new, and still attributes."""
        return self.one(keys.retire(self.user, keys.get(self.user, id)))

    @extend_schema(request=None, parameters=[ID])
    @action(["post"], detail=True)
    def revoke(self, request: Request, id: UUID) -> Response:
        """The key marks nothing new, and its matches are flagged with the date."""
        return self.one(keys.revoke(self.user, keys.get(self.user, id)))

    @extend_schema(request=None, responses={201: KeySerializer}, parameters=[ID])
    @action(["post"], detail=True)
    def rotate(self, request: Request, id: UUID) -> Response:
        """Retire the key, and return the one issued in its place: the default only if it was."""
        return self.one(keys.rotate(self.user, keys.get(self.user, id)), 201)


class TokenSerializer(serializers.ModelSerializer):
    scopes = serializers.ListField(child=serializers.ChoiceField(Scope.values))

    class Meta:
        model = ApiToken
        fields = read_only_fields = (
            *("id", "user", "parent", "name", "prefix", "scopes"),
            *("created_at", "expires_at", "last_used_at"),
        )


class IssuedTokenSerializer(TokenSerializer):
    token = serializers.SerializerMethodField(help_text="Shown only this once.")

    class Meta:
        model = ApiToken
        fields = read_only_fields = (*TokenSerializer.Meta.fields, "token")

    def get_token(self, token: ApiToken) -> str:
        return self.context["secret"]


class NewTokenSerializer(Input):
    name = serializers.CharField(max_length=100)
    scopes = serializers.ListField(child=serializers.ChoiceField(Scope.values), min_length=1)
    days = serializers.IntegerField(min_value=1, max_value=tokens.MOST_DAYS, required=False)


class TokenFilters(Input):
    user = serializers.UUIDField(required=False, help_text="For an admin: this user's instead.")


class Tokens(Resource):
    read_scopes = write_scopes = (Scope.MANAGE, Scope.ADMIN)
    serializer_class = TokenSerializer
    filters = TokenFilters

    def list(self, request: Request) -> Response:
        """Your tokens."""
        owner = self.chosen().get("user", self.user.id)
        self._require_scope_for(owner)
        own = owner == self.user.id
        return self.page(tokens.of(self.user) if own else tokens.search(self.user, str(owner)))

    @extend_schema(request=NewTokenSerializer, responses={201: IssuedTokenSerializer})
    def create(self, request: Request) -> Response:
        """A token with no more scopes, and no later an end, than the one that asks."""
        self._require_scope_for(self.user.id)
        parent = request.auth if isinstance(request.auth, ApiToken) else None
        data = NewTokenSerializer.read(request.data)
        token, secret = tokens.create(self.user, parent=parent, **data)
        return Response(IssuedTokenSerializer(token, context={"secret": secret}).data, 201)

    @extend_schema(parameters=[ID])
    def destroy(self, request: Request, id: UUID) -> Response:
        """Revoke a token, and those that were made with it. An admin may revoke anyone's."""
        self._require_scope_for(tokens.get(self.user, id).user_id)
        tokens.revoke(self.user, id)
        return Response(status=204)

    def _require_scope_for(self, owner: UUID) -> None:
        require_scope(self.request, [Scope.MANAGE if owner == self.user.id else Scope.ADMIN])
