"""From an uploaded file to a plan: what its commands would change."""
