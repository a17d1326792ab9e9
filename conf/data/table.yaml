source: table
