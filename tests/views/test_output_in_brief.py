"""What `trigger` shows of a log as it is written."""

from routines_runner.views.logs import output_in_brief


def log(label, *lines):
    return "".join(f"02:00:00 {label:<6} {line}\n" for line in lines)


def test_a_tools_result_is_cut_to_its_first_and_last_lines():
    call = log("tool", "Bash pytest")
    brief = log("result", 1, 2, "… 996 more lines are in the log", 999, 1000)
    assert output_in_brief((call + log("result", *range(1, 1001))) * 2) == (call + brief) * 2


def test_a_file_that_a_tool_writes_is_not_shown_whole():
    [line] = output_in_brief(log("tool", "Write " + "x" * 5000)).splitlines()
    assert len(line) == 201


def test_short_results_the_agents_words_and_a_commands_output_stay_whole():
    whole = log("result", *range(5)) + log("text", *range(9), "x" * 5000) + log("out", *range(9))
    assert output_in_brief(whole) == whole
