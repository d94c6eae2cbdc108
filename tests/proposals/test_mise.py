"""mise trusts in a worktree what the owner trusts in the checkout."""

import pytest

SHOW = 'echo "${MISE_TRUSTED_CONFIG_PATHS:-nothing}" | sed "s#$PWD#here#"'


@pytest.fixture
def trust(home):
    """Does what `mise trust` does."""

    def trust(folder):
        records = home / ".local/state/mise/trusted-configs"
        records.mkdir(parents=True, exist_ok=True)
        (records / folder.name).symlink_to(folder)

    return trust


def test_only_the_folders_that_the_owner_trusts_are_trusted(job, repo, home, trust):
    trust(home)
    trust(repo.root / "web")
    assert job.run(SHOW)["summary"] == "here/web"


def test_a_project_below_a_folder_that_the_settings_trust_is_trusted(job, repo, home):
    (home / ".config/mise").mkdir(parents=True)
    settings = f'[settings]\ntrusted_config_paths = ["{repo.root.parent}"]'
    (home / ".config/mise/config.toml").write_text(settings)
    assert job.run(SHOW)["summary"] == "here"


def test_an_unreviewed_change_to_its_settings_is_not_trusted(job, repo, trust):
    trust(repo.root)
    job.run("touch a")
    assert job.run(f"touch mise.toml; {SHOW}")["summary"] == "here"
    assert job.run(SHOW)["summary"] == "nothing"
