"""Estimate what tokens cost, by the list prices that come with `genai-prices`, offline."""

from functools import lru_cache

from msgspec.structs import replace

from routines_runner.models.plan import Response, Usage

# A listed model of each family. Any other is taken for an Opus, as Claude Code takes it.
_ANTHROPIC = {
    "haiku": "claude-haiku-4-5",
    "sonnet": "claude-sonnet-4-5",
    "fable": "claude-fable-5",
    "opus": "claude-opus-4-5",
}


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


def load_prices() -> None:
    price(Response(_ANTHROPIC["opus"]))


def has_price(model: str) -> bool:
    return price(Response(model)) is not None


def priced(usage: Usage) -> Usage:
    """With an estimate added to its cost, for the responses that the CLI put no price on."""
    amounts = map(_price_or_guess if usage.guess_prices else price, usage.unpriced)
    known = [amount for amount in amounts if amount is not None]
    if known:
        usage = replace(usage, cost_usd=(usage.cost_usd or 0) + sum(known), estimated=True)
    return replace(usage, unpriced=())


def _price_or_guess(response: Response) -> float | None:
    if (listed := price(response)) is not None:
        return listed
    family = next((name for name in _ANTHROPIC if name in response.model.lower()), "opus")
    return price(replace(response, model=_ANTHROPIC[family]))
