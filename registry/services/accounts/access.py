"""Taking access away. What ends here stays ended, and the audit log says who ended it."""

from django.db.models import F, Q, QuerySet

from registry.infra.database import writing
from registry.models import Action, ApiToken, Invitation, User
from registry.services.audit import audit
from registry.services.visibility import Viewer


@writing()
def end_all(actor: Viewer, user: User) -> None:
    """End the user's sessions and tokens, their reset link, and the links that they made."""
    User.objects.filter(id=user.id).update(session_epoch=F("session_epoch") + 1)
    user.refresh_from_db(fields=["session_epoch"])
    end_tokens(actor, user.tokens.all())
    end_links(actor, Invitation.objects.filter(Q(user=user) | Q(invited_by=user)))


@writing()
def end_tokens(actor: Viewer, tokens: QuerySet[ApiToken]) -> None:
    ended = [(token.id, {"user": token.user_id}) for token in tokens]
    audit.record_all(actor, Action.TOKEN_REVOKED, ended)
    tokens.delete()


@writing()
def end_links(actor: Viewer, links: QuerySet[Invitation]) -> None:
    for link in links:
        if link.user_id:
            audit.record(actor, Action.RESET_LINK_WITHDRAWN, link.id, user=link.user_id)
        else:
            audit.record(actor, Action.INVITATION_WITHDRAWN, link.id)
    links.delete()
