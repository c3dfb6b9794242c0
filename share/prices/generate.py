"""Writes table.jsonl, the list prices that oc ships, from Pydantic's genai-prices package (MIT; see LICENSE).

Usage: pip install -r share/prices/requirements.txt && make prices

The first line gives the source and the date. Each other line is one model of one provider:

- `names` are its spellings, in lower case. `#` stands for a digit, and `*` at either end for any text.
  The first line with a name that fits counts.
- `rates` are in dollars for a million tokens. The last one whose conditions all hold counts: `since` is a time,
  `hours` a span of minutes in the UTC day, and `above` a number of tokens in the prompt.
"""

import datetime
import json
import re
from decimal import Decimal
from importlib import metadata
from typing import NotRequired, TypedDict

from genai_prices import types
from genai_prices.data import providers

# Those that OpenClaw can call, and that charge by the token.
PROVIDERS = {
    *("anthropic", "arcee", "aws", "azure", "baseten", "cerebras", "cohere", "deepseek", "fireworks", "google"),
    *("groq", "meta", "minimax", "mistral", "moonshotai", "novita", "openai", "openrouter", "together", "x-ai", "zai"),
}
# The package uses this only to keep speech models apart, which no agent's turn calls.
NOT_SPEECH = "^(?!.*-[tT][tT][sS](?:$|-))"

Price = Decimal | types.TieredPrices


class Rate(TypedDict):
    input: float
    output: float
    cache_read: float
    cache_write: float
    since: NotRequired[str]
    hours: NotRequired[list[int]]
    above: NotRequired[int]


def names_of_regex(regex: str) -> list[str]:
    """Fails on a form that names cannot express, so that no model is lost in silence."""
    if choice := re.search(r"\[([-@._]+)\]", regex):
        spelt_out = [regex.replace(choice[0], re.escape(sign), 1) for sign in choice[1]]
        return [name for each in spelt_out for name in names_of_regex(each)]
    name = re.sub(r"\\d(?:\{(\d+)\})?", lambda digits: "#" * int(digits[1] or 1), regex)
    if not re.fullmatch(r"\^(?:[\w/@#-]|\\[.-])+\$?", name):
        raise ValueError(f"cannot express {regex}")
    name = name.removeprefix("^").replace("\\", "")
    return [name.removesuffix("$") if name.endswith("$") else name + "*"]


def names_of(clause: types.MatchLogic) -> list[str]:
    match clause:
        case types.ClauseEquals(equals=text):
            return [text]
        case types.ClauseStartsWith(starts_with=text):
            return [f"{text}*"]
        case types.ClauseEndsWith(ends_with=text):
            return [f"*{text}"]
        case types.ClauseContains(contains=text):
            return [f"*{text}*"]
        case types.ClauseRegex(regex=regex):
            return names_of_regex(regex)
        case types.ClauseOr(or_=clauses):
            return [name for each in clauses for name in names_of(each)]
        case types.ClauseAnd(and_=[first, types.ClauseRegex(regex=regex)]) if regex == NOT_SPEECH:
            return names_of(first)
    raise ValueError(f"cannot express {clause}")


def price_above(price: Price, tokens: int) -> float:
    """The price for a prompt that is just over this size."""
    if isinstance(price, Decimal):
        return float(price)
    reached = [tier.price for tier in price.tiers if tier.start <= tokens]
    return float(reached[-1] if reached else price.base)


def tiers_of(prices: types.ModelPrice) -> list[Rate]:
    """A rate for each size of prompt. There is none for a model that is not priced by tokens in and out."""
    if prices.input_mtok is None or prices.output_mtok is None:
        return []
    # As in the package, cached tokens with no price of their own are input.
    cache_read = prices.input_mtok if prices.cache_read_mtok is None else prices.cache_read_mtok
    cache_write = prices.input_mtok if prices.cache_write_mtok is None else prices.cache_write_mtok
    parts = [prices.input_mtok, prices.output_mtok, cache_read, cache_write]
    starts = {tier.start for part in parts if isinstance(part, types.TieredPrices) for tier in part.tiers}
    rates = []
    for start in sorted({0} | starts):
        rate = Rate(
            input=price_above(prices.input_mtok, start),
            output=price_above(prices.output_mtok, start),
            cache_read=price_above(cache_read, start),
            cache_write=price_above(cache_write, start),
        )
        if start:
            rate["above"] = start
        rates.append(rate)
    return rates


def minute_of_utc_day(time: datetime.time) -> int:
    offset = time.utcoffset() or datetime.timedelta()
    return (time.hour * 60 + time.minute - int(offset.total_seconds()) // 60) % (24 * 60)


def rates_of(model: types.ModelInfo) -> list[Rate]:
    if isinstance(model.prices, types.ModelPrice):
        return tiers_of(model.prices)
    rates = []
    for conditional in model.prices:
        for rate in tiers_of(conditional.prices):
            match conditional.constraint:
                case types.StartDateConstraint(start_date=day):
                    rate["since"] = f"{day}T00:00:00Z"
                case types.TimeOfDateConstraint(start_time=start, end_time=end):
                    rate["hours"] = [minute_of_utc_day(start), minute_of_utc_day(end)]
            rates.append(rate)
    return rates


def print_line(value: object) -> None:
    print(json.dumps(value, separators=(",", ":")))


def main() -> None:
    source = f"genai-prices {metadata.version('genai-prices')}, (c) Pydantic Services Inc., MIT"
    print_line({"source": source, "date": str(datetime.datetime.now(datetime.UTC).date())})
    for provider in providers:
        if provider.id not in PROVIDERS:
            continue
        for model in provider.models:
            if rates := rates_of(model):
                names = list(dict.fromkeys(name.lower() for name in names_of(model.match)))
                print_line({"provider": provider.id, "names": names, "rates": rates})


if __name__ == "__main__":
    main()
