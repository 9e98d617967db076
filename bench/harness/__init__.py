"""Runs Pagewood beside its peers and judges the results. Peers are imported only where used."""
