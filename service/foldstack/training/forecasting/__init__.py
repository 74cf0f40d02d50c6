"""Training a forecasting model: studying the series, backtesting, and stacking."""
