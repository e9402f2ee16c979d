"""Each module adds its commands to `cli.app.app`. All are imported at start-up, so keep their imports light."""
