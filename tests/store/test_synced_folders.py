import pytest

from hbb2obb_gui.store.location import sync_service
from tests.support import write_files


@pytest.mark.parametrize(
    ("folder", "service"),
    [
        ("Library/Mobile Documents/com~apple~CloudDocs/data", "iCloud Drive"),
        ("Library/Mobile Documents/iCloud~md~obsidian/Documents/data", "iCloud Drive"),
        ("Library/CloudStorage/GoogleDrive-ann@example.org/My Drive/data", "GoogleDrive"),
        ("Library/CloudStorage/Box-Box/data", "Box"),
        ("Documents/work/data", "iCloud Drive"),
        ("Documents/work.nosync/data", None),
        ("Desktop/data", None),
        ("work/Documents/data", None),
        ("Mobile Documents/data", None),
    ],
)
def test_a_macs_synced_folders(tmp_path, folder, service):
    (tmp_path / "Library/Mobile Documents/com~apple~CloudDocs/Documents").mkdir(parents=True)
    assert sync_service(tmp_path / folder) == service


def test_a_dataset_in_icloud_gets_the_warning(tmp_path, cli):
    root = tmp_path / "Library/Mobile Documents/com~apple~CloudDocs/data"
    write_files(root, {"images/a.png": None, "labels/a.txt": "0 .5 .5 .1 .1\n"})
    assert "in an iCloud Drive folder" in cli("report", root, "--model", "none")[2]
