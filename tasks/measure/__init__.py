"""From aligned samples to sums over groups. Nothing after this grows with the samples."""
