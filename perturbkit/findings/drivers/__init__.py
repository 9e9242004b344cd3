"""Which parts drive the outcome: the smallest sets that each hold a part with an effect of its own.

`proposal` searches for the few parts whose ratios explain the outcome, and for each one's rivals.
`families` adds clades and co-abundant groups, for signals that no few parts carry.
`confirmation` tests each set against a flexible fit of all the other parts.
`selection` keeps the smallest sets that pass, at a false discovery rate.
"""
