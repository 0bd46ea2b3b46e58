"""Everything that is kept in LMDB."""
