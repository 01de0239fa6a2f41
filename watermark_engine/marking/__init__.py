"""Making the mark: the keyed field, its mask, its strength and lock-in."""
