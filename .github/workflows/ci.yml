name: CI

on: [push, pull_request]

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
    container:
      image: python:${{ matrix.python }}-bookworm
      # The Ray test makes a network namespace, and Ray keeps its objects in shared memory.
      options: --privileged --shm-size=2g
    steps:
      - uses: actions/checkout@v4
      - run: bash .ci/run
