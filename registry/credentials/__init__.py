"""C2PA Content Credentials, with no Django and no torch.

`signing` and `reading` parse uploads in native code, so they run only in confined children.
"""
