"""The five analyses. The module NAME has `analyse_NAME(dataset, settings)`, and is imported only when it runs."""
