"""CPU training kernels that never build a (rows, neighbours, channels) tensor."""
