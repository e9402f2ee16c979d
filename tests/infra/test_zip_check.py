import io
import zipfile

import pytest

from infra.zip_check import MAX_UNZIPPED_BYTES, problems

ARM, INTEL = (b"\x7fELF".ljust(18, b"\0") + machine for machine in (b"\xb7\0", b"\x3e\0"))
NATIVE = "engine/core.cpython-313-aarch64-linux-gnu.so"
SOUND = {
    "driver-2.0.dist-info/METADATA": "Name: driver\nVersion: 2.0\n"
    'Requires-Dist: engine; extra == "binary"\nRequires-Dist: winapi; sys_platform == "win32"\n',
    "engine-1.0.dist-info/METADATA": "Name: Engine\nVersion: 1.0\nRequires-Dist: driver[binary]\n",
    "engine-1.0.dist-info/RECORD": f"{NATIVE},,\n",
    NATIVE: ARM,
}


def zipped(files):
    archive = zipfile.ZipFile(io.BytesIO(), "w")
    for name, content in files.items():
        if content is not None:
            archive.writestr(name, content)
    return archive


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({}, []),
        ({"driver-2.0.dist-info/METADATA": None}, ["driver[binary]>=2 is missing"]),
        ({"driver-2.0.dist-info/METADATA": "Name: driver\nVersion: 1.0\n"}, ["driver[binary]>=2 is missing"]),
        ({"engine-1.0.dist-info/METADATA": None}, ['engine; extra == "binary" is missing']),
        ({NATIVE: None}, [f"engine lacks {NATIVE}"]),
        ({"engine-1.0.dist-info/RECORD": f"{NATIVE.replace('313', '312')},,\n{NATIVE},,\n"}, []),
        ({"libs/libpq.so.5.1": INTEL}, ["libs/libpq.so.5.1 is not built for Linux on arm64"]),
        ({"a.cpython-311-x.so": ARM}, ["a.cpython-311-x.so is not built for Python 3.13"]),
    ],
)
def test_what_would_not_run_is_named(changes, found):
    assert problems(zipped(SOUND | changes), ["driver[binary]>=2"], "arm64") == found


def test_a_zip_past_lambdas_limit_is_refused():
    archive = zipped(SOUND)
    archive.infolist()[0].file_size = MAX_UNZIPPED_BYTES

    assert "Lambda takes 250" in problems(archive, [], "arm64")[0]
