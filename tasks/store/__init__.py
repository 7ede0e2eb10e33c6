"""The store of nightly runs: its folders, what it keeps of each night, and the baselines that it gives back."""
