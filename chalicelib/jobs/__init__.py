"""Jobs: accepted once, queued in order, and run as workflows until they finish."""
