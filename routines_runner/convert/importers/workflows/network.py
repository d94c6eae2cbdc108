"""A workflow's `network`, as the hosts that the sandbox lets a run reach."""

import ipaddress
from collections.abc import Iterable

from routines_runner.convert.importers.task import Task
from routines_runner.convert.importers.workflows.fields import lose, mapping, texts
from routines_runner.definition.document import Data
from routines_runner.definition.gh_needs import API_HOST
from routines_runner.models.routine import HOST

# Of the hosts that each of GitHub's names stands for, those that installing a package needs.
_ECOSYSTEMS: dict[str, tuple[str, ...]] = {
    "defaults": (),  # certificate checks and Ubuntu's archives
    "github": ("github.com", "*.github.com", "*.githubusercontent.com"),
    "dotnet": ("api.nuget.org",),
    "go": ("proxy.golang.org", "sum.golang.org"),
    "java": ("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org"),
    "node": ("registry.npmjs.org", "registry.yarnpkg.com", "repo.yarnpkg.com"),
    "python": ("pypi.org", "files.pythonhosted.org"),
    "ruby": ("rubygems.org", "index.rubygems.org"),
    "rust": ("index.crates.io", "static.crates.io"),
}


def carry_network(task: Task, network: Data, *, reads_github: bool) -> None:
    fields = mapping(network) or {"allowed": network}
    allowed = texts(fields.pop("allowed", None))
    blocked = _hosts(texts(fields.pop("blocked", None)))
    hosts = _hosts(allowed)
    if reads_github:
        hosts.append(API_HOST)
    # There is no list of exceptions here, so a pattern goes if it covers a host that is blocked.
    refused = [host for host in hosts if any(_overlap(host, other) for other in blocked)]
    task.keys["network"] = [host for host in dict.fromkeys(hosts) if host not in refused]
    unknown = [name for name in allowed if name not in _ECOSYSTEMS and not _hosts([name])]
    lose(task, "network", [*unknown, *refused, *fields])
    if narrowed := [name for name in allowed if _ECOSYSTEMS.get(name)]:
        task.notes.append(f"`network` has only the main hosts of {', '.join(narrowed)}")


def _hosts(names: Iterable[str]) -> list[str]:
    """Return the hosts that those names stand for. On GitHub a domain includes its subdomains."""
    hosts: list[str] = []
    for name in names:
        domain = name.lower().removeprefix("https://").removeprefix("http://")
        if name in _ECOSYSTEMS:
            hosts += _ECOSYSTEMS[name]
        elif _is_a_domain(domain):
            hosts += [domain] if domain.startswith("*.") else [domain, f"*.{domain}"]
    return hosts


def _is_a_domain(name: str) -> bool:
    """An address or a port is not, as here it could lead to the owner's own machines."""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return bool(HOST.fullmatch(name)) and "." in name and ":" not in name
    return False


def _overlap(host: str, blocked: str) -> bool:
    return host == blocked or _covers(host, blocked) or _covers(blocked, host)


def _covers(pattern: str, host: str) -> bool:
    return pattern.startswith("*.") and host.endswith(pattern[1:])
