"""One module for each part of the stack, with `fragment(stage) -> Fragment`."""
