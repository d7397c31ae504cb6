"""What keeps one bad row or channel from ruining a result. Every learned decoder shares these.

survey       one pass over the training rows: how far out each is, and each channel's range and silences
screening    from that, the artifacts and absent units that a fit leaves out
tracking     the targets that it leaves out
left_out     the account of those, and activity with NaN in their place
channels     the channels that a prediction leaves out, bin by bin
"""
