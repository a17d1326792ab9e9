"""Many series in one table, or a series with a known future: one model forecasts them all."""
