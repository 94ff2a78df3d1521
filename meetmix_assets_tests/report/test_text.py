from pydantic import TypeAdapter

from meetmix_assets.core.text import Prose, Text, command, for_study, some_named

SAID = Text("Not scored: ", some_named(["a", "b", "c"], 2), ". Run ", command("run"), ".")


def test_a_text_is_its_words_with_the_keys():
    assert SAID == "Not scored: a, b, and 1 more. Run `meetmix run`."


def test_a_stored_text_keeps_its_parts():
    stored = TypeAdapter(Prose)
    assert stored.validate_json(stored.dump_json(SAID)).parts == SAID.parts


def test_only_a_command_gets_the_study():
    assert (
        for_study(Text("`meetmix ui` or ", command("run")), "s.toml") == "`meetmix ui` or `meetmix run --study s.toml`"
    )
