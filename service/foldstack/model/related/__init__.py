"""Related tables: how a model joins them, and the features that it computes from them."""
