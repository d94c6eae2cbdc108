"""A failed step's summary has the lines that say what failed. The outputs are real, but shorter."""

import pytest

from routines_runner.system import known_secrets
from routines_runner.system.failure_lines import what_failed

# A `+` marks each line that is to be picked.
OUTPUTS = {
    "pnpm": """
       + ERR_PNPM_OUTDATED_LOCKFILE  Cannot install with "frozen-lockfile"
        Note that in CI environments this setting is true by default.
          Failure reason:
       +* 1 dependencies were added: is-odd@3
    """,
    "npm": """
        npm error code EUSAGE
        npm error
       +npm error The `npm ci` command can only install with an existing package-lock.json or
       +npm error npm-shrinkwrap.json with lockfileVersion >= 1. Run an install with npm@5 or
       +npm error later to generate a package-lock.json file, then try again.
        npm error Usage:
        npm error aliases: clean-install, ic, install-clean, isntall-clean
        npm error A complete log of this run can be found in: /home/me/.npm/_logs/debug-0.log
    """,
    "mise": """
       +mise ERROR Config files in /shop/mise.toml are not trusted.
        Trust them with `mise trust`.
        mise ERROR Run with --verbose or MISE_VERBOSE=1 for more information
    """,
    "cargo build": """
           Compiling shop v0.1.0 (/shop)
       +error[E0308]: mismatched types
         --> src/lib.rs:1:16
        For more information about this error, try `rustc --explain E0308`.
        error: could not compile `shop` (lib) due to 1 previous error
    """,
    "cargo test": """
        test error_is_shown ... ok
       +test adds_tax ... FAILED
        thread 'adds_tax' (27451) panicked at src/lib.rs:1:23:
       +assertion `left == right` failed
        test result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured; 0 filtered out
        error: test failed, to rerun pass `--lib`
    """,
    "node": """
          throw err;
       +Error: Cannot find module 'left-pad'
            at Module._resolveFilename (node:internal/modules/cjs/loader:1207:15) {
          code: 'MODULE_NOT_FOUND',
        }

        Node.js v20.20.2
    """,
    "node --test": """
        ok 1 - handles an error
       +not ok 2 - adds tax
        # fail 1
        # duration_ms 416.181155
         ELIFECYCLE  Test failed. See above for more details.
    """,
    "pytest": """
        E       KeyError: 'net'
        =========================== short test summary info ============================
       +FAILED test_shop.py::test_tax - assert 1 == 2
       +FAILED test_shop.py::test_net - KeyError: 'net'
       +2 failed, 1 passed in 0.04s
    """,
    "go": """
       +--- FAIL: TestTax (0.00s)
       +    a_test.go:3: got 1, want 2
        FAIL\tshop\t0.003s
        FAIL
    """,
    "a script": """
        Checking the links
       +3 are broken
        make: *** [Makefile:2: links] Error 1
    """,
}


@pytest.mark.parametrize("tool", OUTPUTS)
def test_the_telling_lines_are_picked(tool):
    lines = [line[7:] for line in OUTPUTS[tool].splitlines()]
    picked = [" ".join(line[1:].split()) for line in lines if line.startswith("+")]
    assert what_failed("\n".join(line[1:] for line in lines)).split(" ⏎ ") == picked


def test_a_long_line_is_not_cut_in_a_secret():
    known_secrets.learn({"TOKEN": "correct-horse-battery"})
    assert what_failed("x" * 290 + " correct-horse-battery") == "x" * 290 + " …"


def test_a_commands_warning_does_not_hide_its_failed_test(repo):
    repo.routine("job", command="echo 'FAILED a.py::test_tax'; echo Deprecated >&2; exit 1")
    assert "FAILED a.py::test_tax" in repo.trigger("job")["summary"]
