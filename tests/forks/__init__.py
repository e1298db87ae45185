"""Two small forks, written for these tests, with a layer that the stock trainer lacks."""
