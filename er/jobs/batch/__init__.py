"""Large jobs: candidates from SQL or FAISS, cut into units that workers score and that survive a kill."""
