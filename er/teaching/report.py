"""The report on a training, and the table that compares models."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from er.settings import Settings
from er.teaching.promotion import ModelOutcome, PromotionCheck
from er.workspace.adaptation import Aliases
from er.workspace.models import Version

ALIASES_SHOWN = 5
COUNTS = ("labels", "accepted", "wrong")
SHARES = ("threshold", "precision", "precision_low", "precision_high", "recall", "f1", "brier_score", "log_loss")


def comparison(rows: Sequence[tuple[str, str, Mapping[str, Any]]]) -> pl.DataFrame:
    """One row for each model's name, status and figures."""
    columns = (
        {"model": pl.String, "status": pl.String} | dict.fromkeys(COUNTS, pl.Int64) | dict.fromkeys(SHARES, pl.Float64)
    )
    table = pl.DataFrame([{"model": name, "status": status, **figures} for name, status, figures in rows], columns)
    return table.with_columns(pl.col(SHARES).round(4))


def alias_list(aliases: Aliases) -> list[str]:
    """Each alias once, in its longest form."""
    within = {(word, name) for phrase, name in aliases.items() if " " in phrase for word in phrase.split()}
    return [f'"{phrase}" is {name}' for phrase, name in sorted(aliases.items()) if (phrase, name) not in within]


def training_summary(version: Version, check: PromotionCheck, settings: Settings, is_fair: bool) -> str:
    lines = []
    if aliases := alias_list(version.adaptation.aliases):
        rest = f"; and {len(aliases) - ALIASES_SHOWN:,} more" if len(aliases) > ALIASES_SHOWN else ""
        lines.append(f"Aliases: {'; '.join(aliases[:ALIASES_SHOWN])}{rest}.")
    if not is_fair:
        lines.append("The list of true pairs looks partial, so only aliases were learned from it.")
    lines += [
        f"On {check.new.outcome.height:,} labels that neither was fitted to:",
        *map(_line, (check.old, check.new)),
    ]
    low, high = (version.figures[name] for name in ("precision_low", "precision_high"))
    if high is not None and high < settings.precision:
        lines.append(
            f"The labels show a precision below {settings.precision:.1%}. Either some verdicts are wrong, or accepted "
            "pairs are: check them, and consider a higher --threshold."
        )
    elif low is None or low < settings.precision:
        lines.append(
            f"The labels are too few to prove {settings.precision:.1%} precision; that aim rests on the model."
        )
    if version.refusal:
        return "\n".join([*lines, f"Kept {version.parent}. {version.name} was not promoted: {version.refusal}."])
    return "\n".join([*lines, f"Promoted {version.name}: tables with these columns are now matched with it."])


def refused_again(version: Version) -> tuple[pl.DataFrame, str]:
    summary = f"These labels gave {version.name}, which was not promoted: {version.refusal}. Nothing was changed."
    return comparison([(version.name, "refused", version.figures)]), summary


def _line(model: ModelOutcome) -> str:
    figures: dict[str, Any] = model.figures()
    line = f"  {model.name}: accepts {figures['accepted']:,}"
    if figures["accepted"]:
        line += ", precision {precision:.1%} (95% interval {precision_low:.1%} to {precision_high:.1%})".format(
            **figures
        )
    return f"{line}, F1 {figures['f1']:.3f}"
