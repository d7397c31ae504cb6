"""How a stimulus moves from one time bin to the next, and inference through time.

transitions, momentum, learning    p(next point | this point), given or learned
hmm, recursions                    the filter, the smoother and the most likely path
grid_chain, matrix_chain           the two forms in which those take a step
calibration                        the inverse temperatures that keep them honest
kalman                             the filter and the smoother where all is linear and Gaussian
"""
