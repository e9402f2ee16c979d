"""CSV and Excel files, read as rows of text and turned into commands by a template."""
