"""The tabs of an integration's page. Each function shows its tab and takes the forms on it."""
