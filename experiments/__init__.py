"""All that users do: runs, sweeps, metrics, saved results, pictures and the command line."""
