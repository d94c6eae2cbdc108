"""Estimate what tokens cost, by the list prices that come with `genai-prices`, offline."""

from functools import lru_cache

from msgspec.structs import replace

from routines_runner.models.plan import Response, Usage


@lru_cache(maxsize=4096)  # a run with a budget adds up all of its responses after each one
def price(response: Response) -> float | None:
    """In US dollars, or None for a model that is not listed. A model may be `provider/model`."""
    import genai_prices  # which takes a third of a second

    provider, slash, model = response.model.partition("/")
    tokens = genai_prices.Usage(
        input_tokens=response.input,
        output_tokens=response.output,
        cache_read_tokens=response.cache_read,
        cache_write_tokens=response.cache_write,
    )
    try:
        found = genai_prices.calc_price(
            tokens, model if slash else response.model, provider_id=provider if slash else None
        )
    except (LookupError, ValueError):  # the second is for counts that do not add up
        return None
    return float(found.total_price)


def has_price(model: str) -> bool:
    return price(Response(model)) is not None


def priced(usage: Usage) -> Usage:
    """With an estimate added to its cost, for the responses that the CLI put no price on."""
    known = [amount for amount in map(price, usage.unpriced) if amount is not None]
    if known:
        usage = replace(usage, cost_usd=(usage.cost_usd or 0) + sum(known), estimated=True)
    return replace(usage, unpriced=())
