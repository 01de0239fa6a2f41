"""Users, and their keys, tokens and invitations."""
