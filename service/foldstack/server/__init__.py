"""The service: HTTP, the web page, the use cases behind them, the worker and the store."""
