import pytest

from meetmix_assets.cli import commands, main
from meetmix_assets.cli.common.console import print_csv


def test_csv_holds_no_terminal_escape_characters(capsys):
    print_csv(["a\x1b"], [["\x1b]0;title\x07\tend"]])
    assert capsys.readouterr().out == "a\ufffd\n\ufffd]0;title\ufffd\tend\n"


@pytest.mark.parametrize("error", [KeyboardInterrupt(), RuntimeError("Query interrupted")])
def test_ctrl_c_ends_any_command_without_a_traceback(monkeypatch, error):
    def interrupted(**_):
        raise error

    monkeypatch.setattr(commands, "app", interrupted)
    monkeypatch.setattr("meetmix_assets.cli.log_to_standard_error", lambda: None)
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == 130
