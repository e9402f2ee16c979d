from infra.state_machines import FOLDER, definition_files


def test_the_state_machines_match_the_step_tables():
    stored = {path: path.read_text() for path in FOLDER.iterdir()}

    assert stored == definition_files(), "Run: python -m infra.state_machines"
