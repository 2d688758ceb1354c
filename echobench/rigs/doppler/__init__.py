"""A Doppler radar on two inputs of a DAQ, that tells people from animals by their gait."""
