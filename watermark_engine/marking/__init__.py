"""Making the mark: keyed field, serial, mask, strength and lock-in."""
