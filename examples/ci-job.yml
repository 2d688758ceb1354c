# A GitHub Actions job for a lab's own repository: save it as .github/workflows/scans.yml.
# It assumes that echobench is a submodule, beside the lab's plans and test_my_scan.py.
name: scans
on: [push, pull_request]
jobs:
  without-hardware:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: { submodules: true }
      - uses: actions/setup-python@v5
        with: { python-version: "3.11" }
      - run: pip install ./echobench pytest
      - run: echobench check plan.toml --bench bench.toml
      - run: echobench run plan.toml --bench replay:scan.jsonl --out replayed.h5
      - run: pytest test_my_scan.py
