"""What the catalog holds, how it is laid out in rows, and the one way to change it."""
