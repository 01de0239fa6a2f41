"""Each format's wrapping. `read` finds a file's metadata, and `write` puts metadata around freshly
encoded pixels. Only what is known to be harmless is carried from the one to the other."""
