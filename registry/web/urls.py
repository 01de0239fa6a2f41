from allauth.account import views as account
from django.urls import include, path

from registry.web import views

urlpatterns = [
    path("", views.mark, name="mark"),
    path("lookup/", views.lookup, name="lookup"),
    path("jobs/<uuid:id>/", views.job, name="job"),
    path("keys/", views.key_list, name="keys"),
    path("join/<str:token>/", views.join, name="join"),
    # Only the parts of allauth that need no mail and no open sign-up.
    path("accounts/login/", account.login, name="account_login"),
    path("accounts/logout/", account.logout, name="account_logout"),
    path("accounts/inactive/", account.account_inactive, name="account_inactive"),
    path("accounts/reauthenticate/", account.reauthenticate, name="account_reauthenticate"),
    path("accounts/password/change/", account.password_change, name="account_change_password"),
    path("accounts/2fa/", include("allauth.mfa.urls")),
]
