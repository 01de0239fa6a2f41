"""Everything that changes or reveals a record. Pages, API and commands all call these."""
