from allauth.account import views as allauth
from django.urls import include, path

from registry.web import account, admin, library, lookups, marks

urlpatterns = [
    path("", marks.mark, name="mark"),
    path("marks/", marks.history, name="mark-history"),
    path("marks/recipients/", marks.read_recipients, name="recipients"),
    path("marks/<uuid:id>/", marks.batch, name="batch"),
    path("library/", library.library, name="library"),
    path("library/<uuid:id>/", library.asset, name="asset"),
    path("library/<uuid:id>/copies/", marks.more_copies, name="asset-copies"),
    path("library/<uuid:id>/discard/", library.discard, name="asset-discard"),
    path("library/<uuid:id>/delete/", library.delete, name="asset-delete"),
    path("copies/<uuid:id>/", library.copy, name="copy"),
    path("comparisons/<uuid:id>/", library.comparison, name="comparison"),
    path("lookup/", lookups.lookup, name="lookup"),
    path("lookup/<uuid:id>/", lookups.answer, name="answer"),
    path("public/", lookups.public, name="public"),
    path("public/<uuid:id>/", lookups.public_answer, name="public-answer"),
    path("admin/", admin.overview, name="admin"),
    path("admin/users/", admin.user_list, name="admin-users"),
    path("admin/users/<uuid:id>/", admin.user, name="admin-user"),
    path("admin/users/<uuid:id>/reset/", admin.reset, name="admin-user-reset"),
    path("admin/users/<uuid:id>/keys/", admin.issue_key, name="admin-user-keys"),
    path("admin/invitations/", admin.invite, name="admin-invitations"),
    path("admin/invitations/<uuid:id>/withdraw/", admin.withdraw, name="admin-withdraw"),
    path("admin/keys/", admin.key_list, name="admin-keys"),
    path("admin/keys/<uuid:id>/<slug:change>/", admin.change_key, name="admin-key"),
    path("admin/tokens/", admin.token_list, name="admin-tokens"),
    path("admin/audit/", admin.audit_log, name="admin-audit"),
    path("join/<str:token>/", account.join, name="join"),
    path("accounts/", account.account, name="account"),
    path("accounts/tokens/", account.token_list, name="tokens"),
    path("accounts/tokens/<uuid:id>/revoke/", account.revoke_token, name="token-revoke"),
    # Only the parts of allauth that need no mail and no open sign-up.
    path("accounts/login/", allauth.login, name="account_login"),
    path("accounts/logout/", allauth.logout, name="account_logout"),
    path("accounts/inactive/", allauth.account_inactive, name="account_inactive"),
    path("accounts/reauthenticate/", allauth.reauthenticate, name="account_reauthenticate"),
    path("accounts/password/change/", allauth.password_change, name="account_change_password"),
    path("accounts/2fa/", include("allauth.mfa.urls")),
]
