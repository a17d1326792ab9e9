"""Forecasts of some series as CSV, with the CPU seconds of the fits so far.

python statsforecast_series.py FILE MODEL SEASON HORIZON NUMBER ...
"""

import sys
import time
import warnings

import pandas as pd
from statsforecast import models

warnings.simplefilter("ignore")
file, name, season, horizon, *numbers = sys.argv[1:]
series = [rows.value.to_numpy(float) for _, rows in pd.read_csv(file).groupby("series", sort=False)]
model, started = getattr(models, name)(season_length=int(season)), time.process_time()
print("series,prediction,lower,upper,seconds")
for number in numbers:
    answer = model.forecast(series[int(number)], int(horizon), level=[80])
    for row in zip(answer["mean"], answer["lo-80"], answer["hi-80"], strict=True):
        print(number, *row, time.process_time() - started, sep=",")
