"""Speed, memory and accuracy, as `docs/benchmarks.md` reports them."""
