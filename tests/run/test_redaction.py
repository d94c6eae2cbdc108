from routines_runner.system.text import Redactor


def test_the_long_values_of_a_json_secret_are_hidden_when_printed_unescaped():
    secret = r'{"type":"service_account","keys":[{"pem":"BEGIN-TEST\nbWFkZS11cC1rZXk\nEND-TEST"}]}'
    shown = Redactor([secret])(secret.replace(r"\n", "\n"))
    assert "bWFkZS" not in shown and "service_account" in shown
