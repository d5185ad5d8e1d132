"""`make bench`: cgperf beside its peers. The method is in docs/performance.md."""
