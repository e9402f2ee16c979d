"""HTTP: parse, call one function, format."""
