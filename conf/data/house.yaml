source: house
