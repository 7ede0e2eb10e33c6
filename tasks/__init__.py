"""The steps: plain typed functions that know nothing of Prefect."""
