from collections import Counter

import django.utils.timezone
from django.apps.registry import Apps
from django.db import migrations, models
from django.db.backends.base.schema import BaseDatabaseSchemaEditor
from django.db.models import F, Q

from registry.models.audit import newest_by_detail
from registry.models.people import CaselessUsernameField, caseless


def number_namesakes(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    User = apps.get_model("registry", "User")
    users, seen = list(User.objects.order_by("created_at")), Counter[str]()
    for user in users:
        user.username_caseless = caseless(user.username)
        user.namesake = seen[user.username_caseless]
        seen[user.username_caseless] += 1
    User.objects.bulk_update(users, ["username_caseless", "namesake"], batch_size=200)


def keep_default_keys(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    apps.get_model("registry", "Key").objects.update(first_issued_at=F("created_at"))


def end_what_should_have_ended(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    """What disabled users hold, and reset links that were made before a change of role."""
    User, Invitation = (apps.get_model("registry", name) for name in ("User", "Invitation"))
    User.objects.filter(is_active=False).update(session_epoch=1)
    apps.get_model("registry", "ApiToken").objects.filter(user__is_active=False).delete()
    resets = Invitation.objects.filter(user__isnull=False)
    resets.filter(Q(user__is_active=False) | ~Q(role=F("user__role"))).delete()
    # PostgreSQL alters no table while checks of its changed rows are still pending.
    editor.connection.check_constraints(table_names=[])


class Migration(migrations.Migration):
    dependencies = [("registry", "0001_initial")]

    operations = [
        migrations.RemoveConstraint("user", "username_unique_in_any_case"),
        migrations.AddField(
            "user",
            "username_caseless",
            CaselessUsernameField(default="", editable=False),
            preserve_default=False,
        ),
        migrations.AddField("user", "namesake", models.PositiveSmallIntegerField(default=0)),
        migrations.AddField("user", "session_epoch", models.PositiveIntegerField(default=0)),
        migrations.AddField(
            "key", "first_issued_at", models.DateTimeField(default=django.utils.timezone.now)
        ),
        migrations.AddField(
            "apitoken",
            "parent",
            models.ForeignKey("registry.apitoken", models.CASCADE, null=True, related_name="+"),
        ),
        migrations.AddField("site", "address", models.TextField(blank=True)),
        migrations.RunPython(number_namesakes),
        migrations.RunPython(keep_default_keys),
        migrations.RunPython(end_what_should_have_ended),
        migrations.AddConstraint(
            "user",
            models.UniqueConstraint(
                fields=["username_caseless", "namesake"], name="username_unique_in_any_case"
            ),
        ),
        migrations.AddIndex(
            "key", models.Index(fields=["user", "status", "first_issued_at"], name="default_key")
        ),
        *(
            migrations.AddIndex("auditevent", newest_by_detail(name, *fields))
            for name in ("user", "key", "lookup")
            for fields in ((), ("action",))
        ),
    ]
