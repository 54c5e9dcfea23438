"""Finding servers: the search of the catalog (search/), and what it learns from use (usage/)."""
