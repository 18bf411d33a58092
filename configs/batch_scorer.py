"""An example of a scorer of your own."""


def custom_match(segment, candidates):
    """Keep each left row's nearest candidate in time."""
    days_apart = (candidates["left_date"] - candidates["right_date"]).abs()
    return candidates.loc[days_apart.groupby(candidates["left_id"]).idxmin()]
