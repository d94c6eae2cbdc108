"""What each package manager and version manager needs inside the sandbox.

Paths start from the home folder.
"""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from routines_runner.sandbox.engine_needs import real_path


class Toolchain(Struct, frozen=True):
    registries: tuple[str, ...] = ()  # a run that may reach one may reach the person's mirrors
    settings: tuple[str, ...] = ()  # it gets copies of these, less the logins
    system_settings: tuple[str, ...] = ()  # it reads these where they are
    variables: tuple[str, ...] = ()  # the person's own, which it gets less the logins
    folders: tuple[str, ...] = ()  # it may read these
    # It may add versions to these. Each has the number of levels that are writable folders.
    installs: dict[str, int] = {}
    rewrites: tuple[str, ...] = ()  # patterns for files deeper in those, which it gets copies of
    moved_by: dict[str, str] = {}  # the variable that names another place for such a path
    # {cache} and {home} stand for those folders in the next two.
    env: dict[str, str] = {}
    added_settings: dict[str, str] = {}  # a line for a settings file
    cached_folders: tuple[str, ...] = ()  # these lead into the cache
    cached_files: tuple[str, ...] = ()
    proxy_variables: tuple[str, ...] = ()  # which it reads in place of HTTPS_PROXY


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_SUPPORT = "Library/Application Support"  # where a Mac has what others have in .config
_PYPI = ("pypi.org",)
_NPM = ("registry.npmjs.org", "registry.yarnpkg.com")
_PNPM_RC = (".config/pnpm/rc", "Library/Preferences/pnpm/rc")
_GO_ENV = (".config/go/env", f"{_SUPPORT}/go/env")

# A tool that keeps its downloads in XDG_CACHE_HOME, on a Mac too, needs no word about the cache.
TOOLCHAINS = {
    "pip": Toolchain(
        registries=_PYPI,
        settings=(".config/pip/pip.conf", ".pip/pip.conf", f"{_SUPPORT}/pip/pip.conf"),
        system_settings=("/etc/pip.conf", "/etc/xdg/pip/pip.conf", f"/{_SUPPORT}/pip/pip.conf"),
        variables=_words("PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_TRUSTED_HOST PIP_CERT"),
        folders=_words(".pyenv .local/lib .local/pipx .local/share/pipx Library/Python"),
        env={"PIP_CACHE_DIR": "{cache}/pip"},
        moved_by={".config/pip/pip.conf": "PIP_CONFIG_FILE"},
    ),
    "uv": Toolchain(
        registries=_PYPI,
        settings=(".config/uv/uv.toml", ".config/uv/.python-version"),
        system_settings=("/etc/uv/uv.toml", "/etc/xdg/uv/uv.toml"),
        variables=_words(
            """
            UV_INDEX UV_DEFAULT_INDEX UV_INDEX_URL UV_EXTRA_INDEX_URL UV_INDEX_STRATEGY
            UV_INSECURE_HOST UV_NATIVE_TLS UV_SYSTEM_CERTS UV_PYTHON_INSTALL_MIRROR
            """
        ),
        installs={".local/share/uv/python": 2, ".local/share/uv/tools": 1},
        rewrites=("*/lib/python*/EXTERNALLY-MANAGED", "*/lib/python*/_sysconfigdata_*.py"),
        moved_by={
            ".config/uv/uv.toml": "UV_CONFIG_FILE",
            ".local/share/uv/python": "UV_PYTHON_INSTALL_DIR",
        },
        env={"UV_PYTHON_CACHE_DIR": "{cache}/uv-python", "UV_LINK_MODE": "copy"},
    ),
    "poetry": Toolchain(
        registries=_PYPI,
        settings=(".config/pypoetry/config.toml", f"{_SUPPORT}/pypoetry/config.toml"),
        variables=("POETRY_PYPI_MIRROR_URL", "POETRY_REPOSITORIES_*"),
        folders=(".local/share/pypoetry",),
        moved_by=dict.fromkeys([".config/pypoetry", f"{_SUPPORT}/pypoetry"], "POETRY_CONFIG_DIR"),
        env={
            "POETRY_CACHE_DIR": "{cache}/pypoetry",
            "POETRY_VIRTUALENVS_PATH": "{home}/.poetry",  # or the cache would get one for each run
            "POETRY_KEYRING_ENABLED": "false",
        },
    ),
    "npm": Toolchain(
        registries=_NPM,
        settings=(".npmrc",),
        variables=_words(
            """
            npm_config_registry NPM_CONFIG_REGISTRY npm_config_cafile NPM_CONFIG_CAFILE
            COREPACK_NPM_REGISTRY COREPACK_INTEGRITY_KEYS
            """
        ),
        folders=(*_words(".nvm .fnm .volta .local/share/fnm .bun .deno"), f"{_SUPPORT}/fnm"),
        moved_by={".npmrc": "NPM_CONFIG_USERCONFIG"},
        env={"npm_config_cache": "{cache}/npm", "NODE_USE_ENV_PROXY": "1"},
    ),
    "pnpm": Toolchain(
        registries=_NPM,
        settings=(*_PNPM_RC, ".config/pnpm/config.yaml", "Library/Preferences/pnpm/config.yaml"),
        installs={".local/share/pnpm": 1},
        moved_by={".local/share/pnpm": "PNPM_HOME"},
        # The variable is for version 11. The one that older versions read makes npm warn.
        env={"pnpm_config_store_dir": "{cache}/pnpm-store"},
        added_settings=dict.fromkeys(_PNPM_RC, "store-dir={cache}/pnpm-store"),
    ),
    "yarn": Toolchain(
        registries=_NPM,
        settings=(".yarnrc", ".yarnrc.yml"),
        variables=("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "YARN_UNSAFE_HTTP_WHITELIST"),
        env={"YARN_GLOBAL_FOLDER": "{cache}/yarn-global"},
        proxy_variables=("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"),
    ),
    "cargo": Toolchain(
        registries=("index.crates.io",),
        settings=(".cargo/config.toml", ".cargo/config"),
        variables=_words("CARGO_REGISTRIES_*_INDEX CARGO_HTTP_CAINFO RUSTUP_DIST_SERVER"),
        installs={".rustup": 2},
        moved_by={".cargo": "CARGO_HOME", ".rustup": "RUSTUP_HOME"},
        cached_folders=(".cargo/registry", ".cargo/git"),
        cached_files=(".cargo/.package-cache", ".cargo/.package-cache-mutate"),  # its locks
    ),
    "go": Toolchain(
        registries=("proxy.golang.org",),
        settings=_GO_ENV,
        variables=_words("GOPROXY GONOPROXY GOPRIVATE GOSUMDB GONOSUMDB GOINSECURE GOTOOLCHAIN"),
        folders=("sdk",),
        moved_by=dict.fromkeys(_GO_ENV, "GOENV"),
        env={"GOMODCACHE": "{cache}/go-modules", "GOCACHE": "{cache}/go-build"},
    ),
    "mise": Toolchain(
        folders=(".config/mise",),
        installs={".local/share/mise": 3},
        moved_by={".local/share/mise": "MISE_DATA_DIR"},
    ),
    "asdf": Toolchain(folders=(".asdf", ".tool-versions")),
    "conda": Toolchain(folders=_words("miniconda3 anaconda3 miniforge3 micromamba")),
    "gradle": Toolchain(folders=(".sdkman",), env={"GRADLE_USER_HOME": "{cache}/gradle"}),
    "others": Toolchain(folders=_words(".rbenv .rvm .ghcup .opam .nix-profile")),
}


def variable_patterns() -> list[str]:
    """Return patterns for the variables that name the person's mirrors and tools' folders."""
    patterns: list[str] = []
    for tool in TOOLCHAINS.values():
        patterns += tool.variables
        patterns += tool.moved_by.values()
    return patterns


def place_of(name: str, env: Mapping[str, str]) -> Path:
    """Return where the person keeps what is at `name` in a home folder, given their variables."""
    for tool in TOOLCHAINS.values():
        for start, variable in tool.moved_by.items():
            if Path(name).is_relative_to(start) and env.get(variable):
                return Path(env[variable]) / Path(name).relative_to(start)
    return real_path(name, env)


def folders(env: Mapping[str, str]) -> dict[str, Path]:
    """Return the folders that the person has of these tools, by their names in a home folder."""
    names = [name for tool in TOOLCHAINS.values() for name in (*tool.folders, *tool.installs)]
    found = {name: place_of(name, env) for name in names}
    return {name: path for name, path in found.items() if path.exists()}
