"""An installed Firefox, driven through WebDriver BiDi, with no traffic of its own."""

import shutil
from importlib.metadata import version

from tests.support.missing import skip_without

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
# Playwright itself turns off updates, Safe Browsing and the sending of telemetry.
_NO_TRAFFIC = {
    "browser.region.network.url": "",
    "browser.topsites.contile.enabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.unified": False,
    # Whatever a later version adds finds no host. The tests' servers have only an address.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
}
_LESS_WORK = {
    "browser.newtab.preload": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
    "layout.frame_rate": 20,
    "ui.prefersReducedMotion": 1,
}


def launch_firefox(playwright, home):
    if FIREFOX is None:
        skip_without("firefox")
    if tuple(map(int, version("playwright").split(".")[:2])) >= (1, 65):
        skip_without("a playwright that can drive Firefox ESR")
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=FIREFOX,
        firefox_user_prefs=_NO_TRAFFIC | _LESS_WORK,
        # Without the last, a released Firefox ignores `services.settings.server`.
        env={"HOME": str(home), "PATH": "/usr/bin:/bin", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
    )


def tap(locator):
    """In Firefox it clicks, as Playwright's tap does nothing there."""
    if locator.page.context.browser.browser_type.name == "firefox":
        locator.click()
    else:
        locator.tap()
