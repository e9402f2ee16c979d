"""Integrations read a source and yield commands. They never write the catalog themselves."""
