"""What changesets mean to people."""
