"""Each module declares its routes with `route`. All are imported when the app is built."""
