validation_charts = comparison_charts = monitoring_charts = None
