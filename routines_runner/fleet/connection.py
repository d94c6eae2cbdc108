"""Connect to the Temporal server."""

from datetime import timedelta

from temporalio.client import Client
from temporalio.service import TLSConfig

from routines_runner.errors import RoutinesError
from routines_runner.settings import Fleet
from routines_runner.system.paths import expanded
from routines_runner.system.text import one_line

RPC_TIMEOUT = timedelta(seconds=5)


async def connect(fleet: Fleet) -> Client:
    """Connect to Temporal. An API key is never sent in the clear: it turns TLS on."""
    files = (fleet.tls_ca, fleet.tls_cert, fleet.tls_key)
    try:
        ca, cert, key = (expanded(file).read_bytes() if file else None for file in files)
        tls = TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=key)
        return await Client.connect(
            fleet.address,
            namespace=fleet.namespace,
            api_key=fleet.api_key,
            tls=tls if fleet.tls or fleet.api_key or any(files) else False,
        )
    except (OSError, RuntimeError, ValueError) as error:
        raise RoutinesError(unreachable(fleet, error)) from error


def unreachable(fleet: Fleet, error: Exception) -> str:
    text = str(error)
    cause = "connection refused" if "refused" in text else one_line(text, 200)
    return f"Temporal at {fleet.address} cannot be reached ({cause}); check it and [fleet]"
