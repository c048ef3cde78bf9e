"""Where trials come from: columns of any storage, tables of columns, and blocks of tables."""
