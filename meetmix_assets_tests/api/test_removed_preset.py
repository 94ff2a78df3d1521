import json

import pytest

from meetmix_assets.api.cleaning.clean import clean
from meetmix_assets.core.errors import MeetMixError


def test_clean_removes_nothing_from_a_folder_that_a_removed_preset_built_in(built):
    built.workspace.folder.study_files.write_text(json.dumps([["demo-1"]]))
    with pytest.raises(MeetMixError, match=r"(?s)Nothing was removed.*demo-1.*study_files\.json"):
        clean(built.workspace, unplanned=True)
