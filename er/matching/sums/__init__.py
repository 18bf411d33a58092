"""Groups of rows whose amounts add up to a row of the other table: batches, payouts and part payments.

One row, the whole, stands against several parts. Chance sums are the danger, so each search says how many
choices it tried, and the classifier weighs a group against that.
"""
