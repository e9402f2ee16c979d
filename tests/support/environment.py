ADMIN_KEY = "test-admin-key"


def isolate(environ):
    """Keeps tests and benchmarks, and the programs that they start, away from real accounts and the network."""
    for name in [name for name in environ if name.startswith(("AWS_", "STOCKTAKE_", "GOOGLE_"))]:
        del environ[name]
    # Without bytecode, each process that a test starts would spend its time compiling.
    environ.pop("PYTHONDONTWRITEBYTECODE", None)
    environ.update(
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
        DATAHUB_TELEMETRY_ENABLED="false",
        RUNTIME__DLTHUB_TELEMETRY="false",
        SAM_CLI_TELEMETRY="0",
    )
