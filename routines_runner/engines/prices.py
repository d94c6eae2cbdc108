"""Estimate what tokens cost, by the list prices that come with `genai-prices`, offline."""

import re
from functools import lru_cache

from msgspec.structs import replace

from routines_runner.models.plan import Response, Usage

_OPUS = "claude-opus-4-5"  # which is also what Claude Code takes a model for that it does not know
# For a model that is newer than the list, or has a cloud's name for it: a listed one of its family.
_FAMILIES = {
    r"claude.*haiku": "claude-haiku-4-5",
    r"claude.*sonnet": "claude-sonnet-4-5",
    r"claude.*fable": "claude-fable-5",
    r"claude.*opus": _OPUS,
    r"^(openai/)?gpt-\d.*(mini|nano)": "gpt-5-mini",
    r"^(openai/)?gpt-\d": "gpt-5.5",
    r"^(google/)?gemini-\d.*flash": "gemini-3-flash-preview",
    r"^(google/)?gemini-\d": "gemini-3.1-pro-preview",
}


@lru_cache(maxsize=4096)  # a run with a budget adds up all of its responses after each one
def price(response: Response) -> float | None:
    """Return the list price in US dollars, or None for a model that is not listed."""
    import genai_prices  # which takes a third of a second

    provider = None
    model = response.model
    if "/" in model:
        provider, model = model.split("/", 1)
    tokens = genai_prices.Usage(
        input_tokens=response.input,
        output_tokens=response.output,
        cache_read_tokens=response.cache_read,
        cache_write_tokens=response.cache_write,
    )
    try:
        found = genai_prices.calc_price(tokens, model, provider_id=provider)
    except (LookupError, ValueError):  # the second is for counts that do not add up
        return None
    return float(found.total_price)


def load_prices() -> None:
    """Load the list ahead of time, so that the first response need not wait for it."""
    price(Response(_OPUS))


def estimate(response: Response, otherwise: str | None = None) -> float | None:
    """Return its listed price, or else that of a model of its family, or else of `otherwise`."""
    listed = price(response)
    if listed is not None:
        return listed
    stand_in = _listed_relative(response.model) or otherwise
    if stand_in is None:
        return None
    return price(replace(response, model=stand_in))


def _listed_relative(model: str) -> str | None:
    for pattern, listed in _FAMILIES.items():
        if re.search(pattern, model):
            return listed
    return None


def has_price(model: str) -> bool:
    return estimate(Response(model)) is not None


def priced(usage: Usage) -> Usage:
    """Return the usage with an estimate added for the responses that the CLI put no price on."""
    otherwise = _OPUS if usage.guess_prices else None
    amounts = (estimate(response, otherwise) for response in usage.unpriced)
    known = [amount for amount in amounts if amount is not None]
    if known:
        usage = replace(usage, cost_usd=(usage.cost_usd or 0) + sum(known), estimated=True)
    return replace(usage, unpriced=())
