"""Each module declares its pages as routes. All are imported when the app is built."""
