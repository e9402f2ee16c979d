"""The ports on one machine: SQLite, a folder and threads."""
