from routines_runner.definition.generated import LOOP_PROMPT


def test_a_generated_routine_reads_back_as_it_was_given(folder):
    text = 'a: "b" # \\ 🙂 \x7f\x85\u2028\n---'
    folder.library().generated.write("r", {"inputs": {"a": text}, "model": None}, "---\nHi.")
    routine = folder.library().require("r").valid()
    assert (routine.inputs, routine.model, routine.body) == ({"a": text}, None, "---\nHi.\n")


def test_a_loop_reads_its_prompt_afresh(folder):
    folder.library().generated.write("loop", {"frequency": "5m"}, LOOP_PROMPT)
    assert folder.library().require("loop").valid().body.startswith("Tend the current branch")
    folder.write("../loop.md", "Mine.")
    assert folder.library().require("loop").valid().body == "Mine."
