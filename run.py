"""Train a run or a sweep. Start with: python run.py --help"""

try:
    from trainkit.cli.main import run_script
except ModuleNotFoundError:
    raise SystemExit("First run: make install && source .venv/bin/activate") from None

if __name__ == "__main__":
    run_script()
