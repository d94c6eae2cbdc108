"""`verify` tests the worktree's code, though an environment points at the checkout."""

import json
import os
import shutil
import sys
import venv

import pytest

from routines_runner.run.redirect import Redirect

BREAK = "echo 'this is not python' > src/shop.py"
READ_PYTHON = {"read": [sys.base_prefix]}


@pytest.fixture(autouse=True)
def shop(repo):
    repo.commit({".gitignore": ".venv\n__pycache__\n", "src/shop.py": "PRICE = 1\n"})


def environment(folder):
    """Make one with a `check` that imports the project. Return its folder of packages."""
    venv.create(folder, symlinks=True)
    (folder / "bin/check").write_text(f"#!{folder}/bin/python\nimport shop\n")
    (folder / "bin/check").chmod(0o755)
    return next(folder.glob("lib/*/site-packages"))


def install_editable(packages, project):
    (packages / "shop.pth").write_text(f"{project}/src\n")


def install_hook(packages, project):
    """As setuptools does for a project with no `src` folder."""
    (packages / "shop.pth").write_text("import __editable___shop_finder\n")
    (packages / "__editable___shop_finder.py").write_text(
        f"import sys\nMAPPING = {{'shop': '{project}/src/shop'}}\n"
        "sys.path.append(MAPPING['shop'].removesuffix('shop'))\n"
    )


def install_copy(packages, project, listing="shop.py,,\n"):
    shutil.copy(project / "src/shop.py", packages)
    about = packages / "shop-1.dist-info"
    about.mkdir()
    (about / "RECORD").write_text(listing)
    (about / "direct_url.json").write_text(json.dumps({"url": project.as_uri(), "dir_info": {}}))


def assert_the_worktree_is_tested(job):
    summary = job.run(BREAK, "failed")["summary"]
    assert "SyntaxError" in summary or "NameError" in summary
    assert summary.endswith("(it passes on main)")


@pytest.mark.parametrize("install", [install_editable, install_hook, install_copy])
def test_a_copied_environment_is_redirected(job, repo, install):
    install(environment(repo.root / ".venv"), repo.root)
    job.define(copy=[".venv"], verify=".venv/bin/check")
    assert_the_worktree_is_tested(job)


def test_an_environment_on_the_path_is_redirected(job, repo, home):
    install_editable(environment(home / "env"), repo.root)
    os.environ["PATH"] += f":{home}/env/bin"
    job.define(verify="check")
    assert_the_worktree_is_tested(job)


@pytest.mark.parametrize("verify", ["~/env/bin/check", '. "$HOME/env/bin/activate" && check'])
def test_an_environment_that_is_named_is_redirected(job, repo, home, verify):
    install_editable(environment(home / "env"), repo.root)
    job.define(verify=verify)
    assert_the_worktree_is_tested(job)


@pytest.mark.parametrize("install", [install_editable, install_hook, install_copy])
def test_a_module_that_the_run_deletes_is_not_found_elsewhere(job, repo, home, install):
    install(environment(home / "env"), repo.root)
    job.define(verify="~/env/bin/check")
    summary = job.run("rm src/shop.py", "failed")["summary"]
    assert "No module named 'shop'" in summary and summary.endswith("(it passes on main)")


@pytest.mark.slow
@pytest.mark.parametrize("install", [install_editable, install_hook, install_copy])
def test_what_a_pending_proposal_has_deleted_is_not_found_either(job, repo, home, install):
    install(environment(home / "env"), repo.root)
    job.define()
    job.run("rm -r src")
    job.define(verify="~/env/bin/check")
    assert "No module named 'shop'" in job.run("touch a", "failed")["summary"]


@pytest.mark.slow
def test_a_deleted_module_is_not_found_in_an_environment_that_the_sandbox_has(repo, home, sandbox):
    install_copy(environment(repo.root / ".venv"), repo.root)
    run = sandbox("rm src/shop.py", copy=[".venv"], verify=".venv/bin/check", sandbox=READ_PYTHON)
    assert "No module named 'shop'" in run["summary"]


def test_an_environments_own_startup_file_still_runs(job, repo, home):
    install_editable(environment(home / "env"), repo.root)
    (home / "sitecustomize.py").write_text("print('Started')\n")
    job.define(verify="~/env/bin/check | grep Started", env={"PYTHONPATH": str(home)})
    assert job.run("touch a")["commit"]


def test_a_search_path_that_leads_to_the_checkout_is_redirected(job, repo, home):
    environment(home / "env")
    job.define(verify="~/env/bin/check", env={"PYTHONPATH": f"{repo.root}/src"})
    assert_the_worktree_is_tested(job)


def test_a_build_of_the_checkout_fails_the_run_with_a_line_that_works(job, repo, home):
    install_copy(environment(home / "env"), repo.root, "shop.py,,\n_shop.so,,\n")
    job.define(verify="~/env/bin/check")
    run = job.run("touch ~/ran", "failed")
    assert (run["reason"], (home / "ran").exists()) == ("setup", False)
    assert "`setup: python3 -m venv .venv && .venv/bin/pip install -e .`" in run["summary"]


def test_such_a_build_does_not_matter_to_a_verify_that_does_not_use_it(job, repo, home):
    install_copy(environment(home / "env"), repo.root, "_shop.so,,\n")
    os.environ["PATH"] += f":{home}/env/bin"
    job.define(verify="echo check")
    assert job.run("touch a")["commit"]


def test_a_verify_that_names_the_checkout_fails_with_the_line_that_works(job, repo):
    job.define(verify=f"cd {repo.root} && make -C {repo.root}/src")
    run = job.run("true", "failed")
    assert run["reason"] == "setup"
    assert run["summary"].endswith("write `verify: cd . && make -C ./src`.")


def test_setup_is_not_given_the_environment_that_the_owner_has_activated(job, repo):
    os.environ["VIRTUAL_ENV"] = f"{repo.root}/.venv"
    job.define(setup="true")
    assert job.run("echo ${VIRTUAL_ENV:-none}")["summary"] == "none"


def test_only_paths_that_the_worktree_has_are_redirected(tmp_path):
    (tmp_path / "src").mkdir()
    redirect = Redirect(tmp_path / "shop", tmp_path, on_base=set)
    kept = f"{tmp_path}/shop/data.db {tmp_path}/shop2/src /mnt{tmp_path}/shop"
    text = f"{kept} A='{tmp_path}/shop/src/':{tmp_path}/shop"
    assert redirect.in_text(text) == f"{kept} A='{tmp_path}/src/':{tmp_path}"


def test_a_copied_link_into_the_checkout_is_redirected(job, repo):
    (repo.root / ".venv").mkdir()
    (repo.root / ".venv/shop").symlink_to(repo.root / "src")
    job.define(copy=[".venv"], verify="grep -q mine .venv/shop/shop.py")
    assert job.run("echo mine > src/shop.py")["commit"]
