import pytest

from routines_runner.errors import UsageError
from routines_runner.system import paths
from routines_runner.system.secrets import read_secrets, remove_secret, set_secret


def write(text, mode=0o600):
    paths.state_folder()
    paths.secrets_file().write_bytes(text.encode())
    paths.secrets_file().chmod(mode)


@pytest.mark.parametrize(
    "value",
    ["plain", " a #b ", 'it\'s "x"', "a\\nb", "ends\\", '\\"', "a\r\nb\n", "${HOME}", "é🙂"],
)
def test_a_secret_reads_back_as_it_was_set(value):
    set_secret("A", value)
    set_secret("B", value)
    assert read_secrets() == {"A": value, "B": value}
    assert paths.secrets_file().stat().st_mode & 0o777 == 0o600


def test_setting_and_removing_keep_the_other_lines():
    write("\ufeff# mine\r\nexport A=1\r\nB=2\r\nC='3'")
    set_secret("A", "new")
    remove_secret("B")
    assert paths.secrets_file().read_text() == "# mine\nC='3'\nA=\"new\"\n"


def test_a_line_that_cannot_be_read_is_named_without_its_value():
    write('A=1\n\nB="hunter2\n')
    with pytest.raises(UsageError, match=r"secrets.env:3: ") as error:
        set_secret("C", "3")
    assert "hunter2" not in str(error.value)


def test_a_file_that_others_can_open_is_refused():
    write("A=1", mode=0o644)
    with pytest.raises(UsageError, match="chmod 600"):
        read_secrets()


@pytest.mark.parametrize(("name", "value"), [("A-B", "x"), ("A", ""), ("A", "\0"), ("A", "\udcff")])
def test_what_no_variable_can_hold_is_refused(name, value):
    with pytest.raises(UsageError):
        set_secret(name, value)
    assert read_secrets() == {}


def test_removing_an_unknown_secret_says_so():
    with pytest.raises(UsageError, match="there is no secret 'A'"):
        remove_secret("A")
