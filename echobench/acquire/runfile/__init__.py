"""The run file: one HDF5 file whose structure is fixed before the first point is measured.

h5py creates it and finds its offsets. Rows are then written and read in the plain file, so a
crash cannot damage the structure and a reader never gets stale rows or blocks the writer.
"""
