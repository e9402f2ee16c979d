"""Google on loopback: Knowledge Catalog, the token services and the list of projects."""
