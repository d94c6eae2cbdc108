"""Estimate what tokens cost, by config.toml or the list that comes with `genai-prices`."""

import json
import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace

from routines_runner.models.plan import Response, Usage
from routines_runner.settings import Price
from routines_runner.system.environment import matches_any
from routines_runner.system.text import one_line

_OPUS = "claude-opus-4-5"  # which is also what Claude Code takes a model for that it does not know
# For a model that is newer than the list, or has a cloud's name for it: a listed one of its family.
_FAMILIES = {
    r"claude.*haiku": "claude-haiku-4-5",
    r"claude.*sonnet": "claude-sonnet-4-5",
    r"claude.*fable": "claude-fable-5",
    r"claude.*opus": _OPUS,
    r"(^|/)gpt-\d.*(mini|nano)": "gpt-5-mini",
    r"(^|/)gpt-\d": "gpt-5.5",
    r"(^|/)gemini-.*flash": "gemini-3-flash-preview",
    r"(^|/)gemini-": "gemini-3.1-pro-preview",
}
# Local servers, OpenRouter's free models, and opencode's own service, which reports what it bills.
_FREE = ("ollama/*", "lmstudio/*", "llama.cpp/*", "*:free", "opencode/*")
_MILLION = 1_000_000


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
    """Return its cost by config.toml, the list, a model of its family, or else `otherwise`."""
    if response.rate:
        return _cost_at(response.rate, response)
    if matches_any(response.model, _FREE):
        return 0
    listed = price(response)
    if listed is not None:
        return listed
    stand_in = _listed_relative(response.model) or otherwise
    if stand_in is None:
        return None
    return price(replace(response, model=stand_in))


def _cost_at(rate: Price, response: Response) -> float:
    cached = rate.input if rate.cache_read is None else rate.cache_read
    fresh = max(response.input - response.cache_read, 0)
    total = fresh * rate.input + response.cache_read * cached + response.output * rate.output
    return total / _MILLION


def own_rate(model: str, prices: Mapping[str, Price]) -> Price | None:
    """Return the model's entry under [prices], or else the first whose pattern it fits."""
    fitting = (rate for pattern, rate in prices.items() if matches_any(model, [pattern]))
    return prices.get(model) or next(fitting, None)


def _listed_relative(model: str) -> str | None:
    for pattern, listed in _FAMILIES.items():
        if re.search(pattern, model):
            return listed
    return None


def has_price(model: str, prices: Mapping[str, Price]) -> bool:
    if own_rate(model, prices) or _listed_relative(model):  # which saves loading the list
        return True
    return estimate(Response(model)) is not None


def uncounted_model(usage: Usage) -> str | None:
    """Return the model of a response that `priced` would leave out, if there is one."""
    if usage.guess_prices:
        return None
    return next((each.model for each in usage.unpriced if estimate(each) is None), None)


def describe_unpriced(model: str) -> str:
    """Say that a budget cannot count the model, and what to do about that."""
    if not model:
        return "No budget can count a model that its engine does not name; name one in `model`."
    name = one_line(model, 80)
    return (
        f"No budget can count {name}, as its price is unknown. Under [prices] in config.toml, "
        f"write `{json.dumps(name)} = {{ input = 0, output = 0 }}` if it is free, or else with "
        "its dollars for a million tokens."
    )


def priced(usage: Usage) -> Usage:
    """Return the usage with an estimate added for the responses that the CLI put no price on."""
    otherwise = _OPUS if usage.guess_prices else None
    amounts = (estimate(response, otherwise) for response in usage.unpriced)
    known = [amount for amount in amounts if amount is not None]
    if known:
        usage = replace(usage, cost_usd=(usage.cost_usd or 0) + sum(known), estimated=True)
    return replace(usage, unpriced=())
