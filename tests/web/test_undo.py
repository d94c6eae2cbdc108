"""A run's page shows what it changed in the checkout, and puts that back."""

from playwright.sync_api import expect

from tests.engines.helpers import run_with


def test_the_files_are_put_back_from_the_runs_page(claude, page, repo):
    notes = repo.write("notes.md", "Not committed yet.\n")
    run_with(repo, "bash rm notes.md")
    page.get_by_role("link", name="Inbox").click()
    page.get_by_role("link", name="1 file changed in the checkout").click()
    expect(page.locator(".diff")).to_contain_text("Not committed yet.")
    page.get_by_role("button", name="Put the files back").click()
    expect(page.get_by_role("status")).to_contain_text("back as before the run: notes.md.")
    assert notes.exists()
