"""Writes table.tsv from the genai-prices database, which table.LICENSE credits.

    pip install --upgrade genai-prices && python store/src/prices/update.py

A line is a model's names, its seller's names, `maker` or `reseller`, and its periods as JSON. table.rs reads it.
"""

import datetime
import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from genai_prices.data import providers

Json = dict[str, Any]

RATES = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cache_read",
    "cache_write_mtok": "cache_write",
    "cache_write_1h_mtok": "cache_write_1h",
}
PER_THOUSAND = {"web_searches_kcount": "web_search", "requests_kcount": "request"}
TERMS = ("service_tier", "speed")


def spelling(name: str) -> str:
    return name.lower().replace(".", "-").replace("@", "-").replace(" ", "-").strip("-")


def literals(clause: Any) -> list[str]:
    """The names in a rule. The database also matches by prefix, which gives a new model an old one's price."""
    names = []
    for kind, value in vars(clause).items():
        if kind in ("or_", "and_"):
            for part in value:
                names += literals(part)
        elif kind in ("equals", "starts_with", "ends_with", "contains"):
            names.append(spelling(value))
    return names


def rates_above(prices: Json, prompt: int) -> Json:
    rates = {"input": 0.0, "output": 0.0}
    for theirs, ours in RATES.items():
        price = prices.get(theirs)
        if price is None:
            continue
        reached = [tier.price for tier in getattr(price, "tiers", []) if tier.start <= prompt]
        rate: Any = reached[-1] if reached else getattr(price, "base", price)
        rates[ours] = float(rate)
    for theirs, ours in PER_THOUSAND.items():
        if prices.get(theirs) is not None:
            rates[ours] = float(prices[theirs] / 1000)
    return rates


def card(prices: Json) -> Json:
    result = rates_above(prices, 0)
    starts = sorted({tier.start for key in RATES for tier in getattr(prices.get(key), "tiers", [])})
    if starts:
        result["tiers"] = [{"above": start, **rates_above(prices, start)} for start in starts]
    return result


def start_of(entry: Any) -> datetime.date:
    return getattr(entry.constraint, "start_date", datetime.date.min)


def minutes(time: datetime.time) -> int:
    offset = time.utcoffset() or datetime.timedelta()
    return (time.hour * 60 + time.minute - int(offset.total_seconds()) // 60) % (24 * 60)


def period(prices: Json, start: datetime.date) -> Json:
    result = {"card": card(prices)}
    if start == datetime.date.min:
        return result
    return {"from": (start - datetime.date(1970, 1, 1)).days, **result}


def periods(model: Any) -> list[Json]:
    """Of those that apply to a request, the last one counts."""
    result = []
    dated = {}
    if isinstance(model.prices, list):
        for entry in model.prices:
            result.append(period(vars(entry.prices), start_of(entry)))
            if hasattr(entry.constraint, "start_time"):
                result[-1]["minutes"] = [minutes(entry.constraint.start_time), minutes(entry.constraint.end_time)]
            else:
                dated[start_of(entry)] = vars(entry.prices)
    else:
        result.append(period(vars(model.prices), datetime.date.min))
        dated[datetime.date.min] = vars(model.prices)

    # A variant has only the rates that differ from the usual ones, which can change while it holds.
    for variant in sorted(model.price_variants or [], key=start_of):
        if any(term not in TERMS for term in variant.when) or variant.when.get("service_tier") == "default":
            continue
        for start in sorted({max(date, start_of(variant)) for date in dated}):
            usual = dated[max(date for date in dated if date <= start)]
            result.append({**variant.when, **period(usual | vars(variant.prices), start)})
    return result


def is_for_text(model: Any) -> bool:
    """A model with no rate at all is free. One with only other rates is for sound or pictures."""
    prices = vars(model.prices[0].prices if isinstance(model.prices, list) else model.prices)
    return not prices or "input_mtok" in prices or "output_mtok" in prices


def main() -> None:
    lines = [f"# From genai-prices {version('genai-prices')}, by update.py. See table.LICENSE."]
    for provider in providers:
        seller = [spelling(provider.id)]
        # A rule of several parts names a seller by way of another, as Hugging Face's do.
        if provider.provider_match is not None and not hasattr(provider.provider_match, "and_"):
            seller += literals(provider.provider_match)
        for model in filter(is_for_text, provider.models):
            names = dict.fromkeys([spelling(model.id), *literals(model.match)])
            is_maker = provider.model_match is not None and provider.model_match.is_match(model.id)
            listing = {"context_window": model.context_window, "periods": periods(model)}
            columns = [
                " ".join(names),
                " ".join(dict.fromkeys(seller)),
                "maker" if is_maker else "reseller",
                json.dumps(listing, separators=(",", ":")),
            ]
            lines.append("\t".join(columns))
    Path(__file__).with_name("table.tsv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
