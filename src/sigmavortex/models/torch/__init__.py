"""The torch engines: half precision on a GPU, and the fp32 reference anywhere."""
