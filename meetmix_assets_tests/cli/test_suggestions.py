"""A command that a message suggests works when it is pasted."""

import pytest

from meetmix_assets.cli.common.console import print_wrapped
from meetmix_assets.cli.common.suggestions import pasteable


@pytest.mark.parametrize("written", ["`meetmix run --rebuild`", "`meetmix run --rebuild --study 'e v.toml'`"])
def test_a_command_gets_the_study_as_it_was_typed_and_is_not_wrapped(written, capsys):
    print_wrapped(pasteable(f"{'word ' * 17}{written}.", "main/e v.toml"))
    assert "`meetmix run --rebuild --study 'main/e v.toml'`" in capsys.readouterr().out


def test_a_folder_of_results_is_suggested_only_for_commands_that_take_one():
    said = pasteable("`meetmix plan` or `meetmix run`", "data/ev", is_folder=True)
    assert said == "`meetmix plan --study data/ev` or `meetmix run --study FILE`"
